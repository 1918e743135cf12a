"""System checks of a site that mounts Tooltrail. docs/mounting.md lists them."""

import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from django.apps import apps
from django.conf import global_settings, settings
from django.contrib.auth import get_user_model
from django.core import checks
from django.core.checks import CheckMessage, Error, Warning
from django.core.exceptions import ImproperlyConfigured
from django.core.files.storage import FileSystemStorage, storages
from django.db import DEFAULT_DB_ALIAS, connection, router
from django.template import TemplateDoesNotExist
from django.template.loader import get_template
from django.urls import NoReverseMatch, is_valid_path, reverse
from django.utils.translation import get_language

from chatapp import conf
from chatapp.claude.client import SetupError
from chatapp.conf import config
from chatapp.render.http import admin_url
from chatapp.toolbox import catalog, options
from tools.definition import DefinitionError

_MOUNTS = re.compile(rb"^[^#\n]*\bmount\(", re.MULTILINE)
_CONTEXT_PROCESSORS = (
    "django.template.context_processors.request",
    "django.contrib.auth.context_processors.auth",
)


@checks.register("tooltrail")
def check_site(**details: Any) -> list[CheckMessage]:
    try:
        config()
    except ImproperlyConfigured as error:
        return [Error(str(error), id="tooltrail.E001")]
    parts = _database, _users, _templates, _addresses, _files, _asgi, _environment
    return [message for part in parts for message in part()]


def _database() -> Iterator[CheckMessage]:
    if connection.vendor not in ("sqlite", "postgresql"):
        hint = 'Make DATABASES["default"] one of those, or run Tooltrail standalone beside this site.'
        words = (
            f"Tooltrail needs SQLite or PostgreSQL, and the default database is {connection.display_name}."
        )
        yield Error(words, hint, id="tooltrail.E002")
    for model in [get_user_model(), *apps.get_app_config("chatapp").get_models()]:
        if router.db_for_write(model) != DEFAULT_DB_ALIAS or router.db_for_read(model) != DEFAULT_DB_ALIAS:
            hint = "Have the router return None for it. A replica would lag behind the runs."
            words = f'DATABASE_ROUTERS sends {model._meta.label} to another database than "default".'
            yield Error(words, hint, id="tooltrail.E003")
            break
    if not settings.USE_TZ:
        yield Error("Tooltrail needs times with zones.", "Set USE_TZ = True.", id="tooltrail.E004")


def _users() -> Iterator[CheckMessage]:
    if not hasattr(get_user_model(), "has_perm"):
        hint = "Give it PermissionsMixin, or a has_perm() of its own."
        yield Error("The user model has no permissions, so nobody could chat.", hint, id="tooltrail.E005")


def _templates() -> Iterator[CheckMessage]:
    try:
        template: Any = get_template("tooltrail/base.html")
    except TemplateDoesNotExist:
        hint = 'TEMPLATES needs a DjangoTemplates backend with "APP_DIRS": True.'
        yield Error("Tooltrail's templates can't be found.", hint, id="tooltrail.E006")
        return
    for name in _CONTEXT_PROCESSORS:
        if name not in template.backend.engine.context_processors:
            hint = "Add it to the context_processors in TEMPLATES."
            yield Error(f'Tooltrail\'s templates need "{name}".', hint, id="tooltrail.E006")


def _addresses() -> Iterator[CheckMessage]:
    if not _is_routed(partial(reverse, "tooltrail:new-conversation")):
        hint = 'Add path("chat/", include("chatapp.urls")) to urlpatterns, with no namespace of your own.'
        yield Error("Tooltrail's addresses aren't included.", hint, id="tooltrail.E007")
    if apps.is_installed("django.contrib.admin") and not _is_routed(
        partial(admin_url, "chatapp_conversation_changelist")
    ):
        hint = 'If the site has an AdminSite of its own, name it: TOOLTRAIL_ADMIN_SITE = "mysite.admin.site".'
        yield Warning("Tooltrail's logs are in no admin that has an address.", hint, id="tooltrail.W002")
    if settings.LOGIN_URL == global_settings.LOGIN_URL and not _has_the_default_login():
        hint = 'Set LOGIN_URL to the name of your login page, such as "admin:login".'
        words = f"Visitors who aren't signed in are sent to {settings.LOGIN_URL}, which is no login page."
        yield Warning(words, hint, id="tooltrail.W007")


def _has_the_default_login() -> bool:
    address = str(settings.LOGIN_URL)
    found = is_valid_path(f"/{get_language()}{address}"), is_valid_path(address)  # For `i18n_patterns`.
    return any(match and "login" in match.route for match in found)  # A CMS's route takes any address.


def _is_routed(address: Callable[[], str]) -> bool:
    try:
        return bool(address())
    except NoReverseMatch:
        return False


def _files() -> Iterator[CheckMessage]:
    home = config().home
    nearest = next(folder for folder in (home, *home.absolute().parents) if folder.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        hint = "Point TOOLTRAIL_HOME at a private folder that the server may write to."
        yield Warning(
            f"{home} can't be written to, so files and deletions would fail.", hint, id="tooltrail.W005"
        )
    private = [home]
    if "tooltrail" in settings.STORAGES:
        own = storages["tooltrail"]
        if isinstance(own, FileSystemStorage):
            private.append(Path(own.location))
    served = {"MEDIA_ROOT": settings.MEDIA_ROOT, "STATIC_ROOT": settings.STATIC_ROOT}
    for name, root in served.items():
        for folder in private:
            if root and folder.resolve().is_relative_to(Path(root).resolve()):
                hint = 'Point TOOLTRAIL_HOME, and any STORAGES["tooltrail"], at a folder that isn\'t served.'
                yield Error(
                    f"Users' files would be public: {folder} is in {name}.", hint, id="tooltrail.E008"
                )


@checks.register("tooltrail", deploy=True)
def check_tools(**details: Any) -> list[CheckMessage]:
    """Not for every command: a tool's module may need the tables that `migrate` is about to make."""
    try:
        catalog.installed_tools()
        catalog.mcp_configs()
        if options.provider().extra:
            options.has_credentials()
    except (DefinitionError, SetupError, ImproperlyConfigured) as error:
        return [Error(str(error), id="tooltrail.E009")]
    return []


def _asgi() -> Iterator[CheckMessage]:
    """It reads the module, since importing it would set Django up a second time."""
    named = getattr(settings, "ASGI_APPLICATION", None) or str(settings.WSGI_APPLICATION).replace(
        "wsgi.", "asgi."
    )
    module = named.rpartition(".")[0]
    try:
        found = find_spec(module)
    except (ImportError, ValueError):
        found = None
    if not (found and found.origin and _MOUNTS.search(Path(found.origin).read_bytes())):
        hint = (
            f"In {module or 'asgi.py'}, import chatapp.routing and write "
            "application = chatapp.routing.mount(get_asgi_application()). Name it in ASGI_APPLICATION."
        )
        yield Warning(
            "No ASGI application mounts Tooltrail, so no chat would run.", hint, id="tooltrail.W001"
        )


def _environment() -> Iterator[CheckMessage]:
    for name in dir(settings):
        if name.startswith("TOOLTRAIL_") and name not in conf.FIELDS:
            yield Warning(f"Tooltrail has no setting {name}.", "Check its spelling.", id="tooltrail.W003")
    has_mail = settings.EMAIL_HOST != "localhost" or not settings.EMAIL_BACKEND.startswith("django.")
    if not config().url and (config().mail or (has_mail and not hasattr(settings, "TOOLTRAIL_MAIL"))):
        hint = 'Set TOOLTRAIL_URL = "https://example.com", or else TOOLTRAIL_MAIL = False.'
        words = "Tooltrail can't mail approvers a link, since it doesn't know the site's address."
        yield Warning(words, hint, id="tooltrail.W006")
    if getattr(settings, "ANTHROPIC_API_KEY", None) and not os.environ.get("ANTHROPIC_API_KEY"):
        hint = (
            'Set it in the server\'s environment, or add os.environ["ANTHROPIC_API_KEY"] = ANTHROPIC_API_KEY.'
        )
        words = "ANTHROPIC_API_KEY is a setting here, but the SDK reads only the environment."
        yield Warning(words, hint, id="tooltrail.W004")
