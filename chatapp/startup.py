"""Choosing and loading the settings, for a command and for the tool process."""

import os

from django.conf import settings

from chatapp import environment


def load_settings() -> None:
    """Raises ImproperlyConfigured."""
    if not environment.text("DJANGO_SETTINGS_MODULE"):
        environment.open_home()  # A .env file may name the module.
    module = environment.text("DJANGO_SETTINGS_MODULE", "chatapp.settings")
    os.environ["DJANGO_SETTINGS_MODULE"] = module
    if module == "chatapp.settings":
        settings.INSTALLED_APPS  # noqa: B018
    else:
        from chatapp.standalone import own_settings

        own_settings.load()
