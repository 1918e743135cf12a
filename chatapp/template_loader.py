"""Django's own loader, under the name that the settings give."""

from django.template.loaders.filesystem import Loader

__all__ = ["Loader"]
