"""Loading a settings module of the author's, which extends `chatapp.settings` with their own apps."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import django
from django.apps import apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import DEFAULT_DB_ALIAS, router

from chatapp import environment
from tools.python.importing import line_of, search_last

VARIABLE = "DJANGO_SETTINGS_MODULE"
# The apps whose tables Tooltrail joins with its own, or writes in one transaction with them.
OUR_APPS = ("chatapp", "auth", "contenttypes", "sessions", "admin", "account", "socialaccount")


def load() -> None:
    """Set Django up. Raises ImproperlyConfigured, with a message that names the module."""
    folder = environment.folder_of(VARIABLE)
    search_last(folder)
    with _explained(f"Modules are looked for among the installed ones, and in {folder}."):
        _check_settings()
        if len(settings.DATABASES) > 1:
            settings.DATABASE_ROUTERS = [
                "chatapp.standalone.own_settings.MigrationRouter",
                *settings.DATABASE_ROUTERS,
            ]
        for database in settings.DATABASES.values():
            database["ATOMIC_REQUESTS"] = False  # Or each of our pages would open a transaction there.
        django.setup()
        _check_routers()


@contextmanager
def _explained(where_modules_are: str) -> Iterator[None]:
    start = f"{VARIABLE}={os.environ[VARIABLE]}"
    try:
        yield
    except ImproperlyConfigured as error:
        raise ImproperlyConfigured(f"{start}: {error}") from error
    except Exception as error:
        message = f"{start} can't be loaded: {type(error).__name__}: {error}{line_of(error)}"
        if isinstance(error, ModuleNotFoundError):
            message += f"\n{where_modules_are}"
        raise ImproperlyConfigured(message) from error


def _check_settings() -> None:
    if os.environ[VARIABLE].endswith(".py") or "/" in os.environ[VARIABLE]:
        raise ImproperlyConfigured("Give a module's name, such as mysite.tooltrail_settings, not a path.")
    if not hasattr(settings, "TOOLTRAIL_DATABASE"):
        raise ImproperlyConfigured(
            'The module must begin with "from chatapp.settings import *". '
            f"In a site that mounts Tooltrail, use manage.py tooltrail. Otherwise unset {VARIABLE}."
        )
    if not any(app.startswith("chatapp.standalone") for app in settings.INSTALLED_APPS):
        raise ImproperlyConfigured("INSTALLED_APPS has lost Tooltrail's apps. Add yours with +=.")
    default = settings.DATABASES.get(DEFAULT_DB_ALIAS, {})
    if any(default.get(key) != settings.TOOLTRAIL_DATABASE.get(key) for key in ("ENGINE", "NAME", "HOST")):
        raise ImproperlyConfigured(
            'DATABASES["default"] is Tooltrail\'s own, and DATABASE_URL sets it. Give yours another name.'
        )
    for name, needed in {"AUTH_USER_MODEL": "auth.User", "USE_TZ": True}.items():
        if getattr(settings, name) != needed:
            raise ImproperlyConfigured(f"Tooltrail needs {name} to stay {needed!r}.")


def _check_routers() -> None:
    for model in apps.get_models():
        if model._meta.app_label in OUR_APPS and not (
            router.db_for_read(model) == router.db_for_write(model) == DEFAULT_DB_ALIAS
            and router.allow_migrate_model(DEFAULT_DB_ALIAS, model)
        ):
            raise ImproperlyConfigured(
                f'DATABASE_ROUTERS keeps {model._meta.label} out of the "default" database, where Tooltrail '
                "needs it. Have your router return None for apps that aren't yours."
            )


class MigrationRouter:
    """Keeps migrations to their own database, where the author's settings add another for their tools.

    It comes before the author's routers, which seldom say where a migration must not run.
    """

    def allow_migrate(self, db: str, app_label: str, **hints: Any) -> bool | None:
        if db != DEFAULT_DB_ALIAS and app_label == "chatapp":
            return False
        # Each start migrates the default database. A data migration of such an app would write to the other.
        if db == DEFAULT_DB_ALIAS and lives_elsewhere(app_label):
            return False
        return None


def lives_elsewhere(app_label: str) -> bool:
    """Whether the app has models, and the routers send all of them to other databases."""
    databases = {
        router.db_for_write(model)
        for model in apps.all_models.get(app_label, {}).values()
        if not model._meta.auto_created
    }
    return bool(databases) and DEFAULT_DB_ALIAS not in databases
