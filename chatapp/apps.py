from importlib import import_module

from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class ChatappConfig(AppConfig):
    name = "chatapp"
    verbose_name = _("Tooltrail")

    def ready(self) -> None:
        import_module("chatapp.conversations.deletion")  # It listens for deleted conversations.
