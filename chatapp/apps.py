from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from django.apps import AppConfig, apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.utils.translation import gettext_lazy as _


def _refuse_other_tools_package() -> None:
    """No check could say it, since our models import ours."""
    ours = Path(__file__).resolve().parents[1] / "tools"
    found = find_spec("tools")
    place = Path(found.origin).resolve() if found and found.origin else ours
    if not place.is_relative_to(ours) or "tools" in settings.INSTALLED_APPS:
        where = "in INSTALLED_APPS" if place.is_relative_to(ours) else f"at {place}"
        raise ImproperlyConfigured(
            f'Tooltrail has a package named "tools", and so has this project ({where}). '
            'Rename that one, or move it into another package, as in "mysite.tools".'
        )


_refuse_other_tools_package()


class ChatappConfig(AppConfig):
    name = "chatapp"
    verbose_name = _("Tooltrail")
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        import_module("chatapp.conversations.deletion")  # It listens for deleted conversations and users.
        if not apps.is_installed("chatapp.standalone"):  # That one has its own settings.
            import_module("chatapp.checks")
