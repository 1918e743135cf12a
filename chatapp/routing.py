"""Mounting Tooltrail in an ASGI application: its socket, and its runtime's start and end.

A site's asgi.py imports this module before Django is set up, so the rest is imported only by `mount`.
"""

import io
from collections.abc import Awaitable, Callable
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

Application = Callable[[Any, Any, Any], Awaitable[None]]


def mount(site: Application) -> Application:
    """Wrap what `get_asgi_application()` gives, or a router around that. All that isn't ours goes to `site`.

    Raises SystemCheckError if Tooltrail can't work, since an ASGI server runs no checks itself.
    """
    if not apps.is_installed("chatapp"):
        raise ImproperlyConfigured(
            f'"chatapp" is not in the INSTALLED_APPS of {settings.SETTINGS_MODULE}. '
            "Add it there, or name the right settings in asgi.py."
        )

    from django.core.management import call_command

    from chatapp.conf import is_standalone
    from chatapp.server.mounted import Mounted

    if not is_standalone():
        call_command("check", tags=["tooltrail"], deploy=True, stdout=io.StringIO())
    return Mounted(site)
