"""Keeping migrations to their own database, where the author's settings add another for their tools."""

from typing import Any

from django.apps import apps
from django.db import DEFAULT_DB_ALIAS, router


class Router:
    """It comes before the author's routers, which seldom say where a migration must not run."""

    def allow_migrate(self, db: str, app_label: str, **hints: Any) -> bool | None:
        if db != DEFAULT_DB_ALIAS:
            return False if app_label == "chatapp" else None
        # Each start migrates the default database. A data migration of such an app would write to the other.
        return False if lives_elsewhere(app_label) else None


def lives_elsewhere(app_label: str) -> bool:
    """Whether the app has models, and the routers send all of them to other databases."""
    databases = {
        router.db_for_write(model)
        for model in apps.all_models.get(app_label, {}).values()
        if not model._meta.auto_created
    }
    return bool(databases) and DEFAULT_DB_ALIAS not in databases
