from importlib import import_module

from django.apps import AppConfig


class StandaloneConfig(AppConfig):
    name = "chatapp.standalone"
    label = "tooltrail_standalone"  # An author may have an app named "standalone".

    def ready(self) -> None:
        import_module("chatapp.standalone.failed_logins")  # It listens for new passwords.
        import_module("chatapp.standalone.revocation")  # It listens for deactivated users.
