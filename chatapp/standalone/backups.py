"""A whole installation as one zip file, which either database can be restored from.

It names the migrations that its rows fit, so that a later Tooltrail can restore it and then migrate it.
It holds the default database alone: any other is the author's, and is neither read nor written.
It holds nothing with which its reader could sign in, make an account, or forge a link to reset a password.
"""

import base64
import contextlib
import io
import json
from collections.abc import Iterator
from datetime import timedelta
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from django.contrib.auth.models import User
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.management.color import no_style
from django.db import DEFAULT_DB_ALIAS, connection, connections, router, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.models import BinaryField, DurationField, Model
from django.utils.duration import duration_string

from chatapp import folders
from chatapp.conf import config
from chatapp.db.transactions import snapshot
from chatapp.exchange import thread_key
from chatapp.models import Run
from chatapp.runs import recovery
from chatapp.standalone import migrating
from chatapp.standalone.own_settings import lives_elsewhere

MANIFEST = "tooltrail-backup.json"
BATCH = 200

# Earlier backups have rows for these tables, which are not restored either.
_TABLES_OF_LOGINS = {"django_session", "socialaccount_socialtoken"}
# A restored row gets the field's default: for an invitation, a link that nobody has.
_SECRET_COLUMNS = {("chatapp_invitation", "token")}


class CantRestore(Exception):
    pass


def write(path: Path) -> list[str]:
    """Returns a phrase for each database and table that the backup doesn't hold."""
    loader = MigrationExecutor(connection).loader
    migrations = [node for node in loader.graph.leaf_nodes() if not lives_elsewhere(node[0])]
    models = _tables(loader.project_state(migrations).apps)
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        with snapshot():
            for model in _without_logins(models):
                rows = model._base_manager.using(DEFAULT_DB_ALIAS).order_by("pk").values(*_columns(model))
                with archive.open(_file_of(model), "w", force_zip64=True) as file:
                    for row in rows.iterator(BATCH):
                        file.write(json.dumps(row, default=_as_text).encode() + b"\n")
        for name in _stored_files():
            with contextlib.suppress(FileNotFoundError), default_storage.open(name) as stored:
                archive.writestr(f"files/{name}", stored.read())
        archive.writestr(MANIFEST, json.dumps({"migrations": migrations, "thread_key": thread_key.current()}))
    return _left_out(models)


def restore(path: Path) -> None:
    with ZipFile(path) as archive:
        if MANIFEST not in archive.namelist():
            raise CantRestore("It is not a Tooltrail backup.")
        damaged = archive.testzip()
        if damaged:
            raise CantRestore(f"It is damaged, at {damaged}.")
        manifest = json.loads(archive.read(MANIFEST))
        models = _migrate_to([(app, name) for app, name in manifest["migrations"]])
        held = {name for name in archive.namelist() if name.startswith("tables/")}
        homeless = sorted(held - {_file_of(model) for model in models})
        if homeless:
            raise CantRestore(f'These settings keep its table {Path(homeless[0]).stem} out of "default".')
        models = [model for model in _without_logins(models) if _file_of(model) in held]
        tables = [*_TABLES_OF_LOGINS, *(model._meta.db_table for model in models)]
        with transaction.atomic(), connection.cursor() as cursor:
            for statement in connection.ops.sql_flush(no_style(), tables):
                cursor.execute(statement)
            for model in models:
                with archive.open(_file_of(model)) as file:
                    _insert(model, map(json.loads, io.BufferedReader(file)))  # type: ignore[type-var]
            # If this process is killed before `stop_restored_runs`, a server must still not resume them.
            cursor.execute("UPDATE chatapp_run SET stop_requested = true WHERE ended_at IS NULL")
            for statement in connection.ops.sequence_reset_sql(no_style(), models):
                cursor.execute(statement)
            for name in archive.namelist():
                if name.startswith("files/"):
                    default_storage.save(name.removeprefix("files/"), ContentFile(archive.read(name)))
        # An earlier backup has the secret key. Its readers know that, so this server keeps its own.
        key = manifest.get("thread_key") or thread_key.derived_from(manifest["secret_key"])
        folders.private_file(config().home / thread_key.FILE).write_text(key)


def stop_restored_runs() -> None:
    """Call after migrating. The original went on after the backup, so its calls may have run since."""
    unfinished = Run.objects.filter(state__in=Run.UNFINISHED)
    for conversation_id in list(unfinished.values_list("conversation", flat=True)):
        recovery.stop_copied_run(conversation_id)


def _migrate_to(targets: list[tuple[str, str]]) -> list[Any]:
    """Returns the models as they were then."""
    executor = MigrationExecutor(connection)
    absent = sorted({app for app, _name in targets} - executor.loader.migrated_apps)
    if absent:
        raise CantRestore(
            f"It needs apps that aren't installed: {', '.join(absent)}. "
            "Set DJANGO_SETTINGS_MODULE as it was for the backup, or upgrade Tooltrail."
        )
    if any(target not in executor.loader.graph.nodes for target in targets):
        raise CantRestore("A newer Tooltrail made it, or a newer version of your own apps. Upgrade first.")
    if User._meta.db_table in connection.introspection.table_names() and User.objects.exists():
        raise CantRestore("This database has users. Restore into a new data folder or database.")
    if any(is_backwards for _migration, is_backwards in executor.migration_plan(targets)):
        raise CantRestore("This database is newer than the backup. Restore into a new one.")
    with migrating.in_transactions(connection) as executor.progress_callback:
        executor.migrate(targets)
    return _tables(executor.loader.project_state(targets).apps)


def _tables(registry: Any) -> list[Any]:
    return [
        model
        for model in registry.get_models(include_auto_created=True)
        if model._meta.can_migrate(connection) and _is_routed_here(model._meta.auto_created or model)
    ]


def _without_logins(models: list[Any]) -> list[Any]:
    return [model for model in models if model._meta.db_table not in _TABLES_OF_LOGINS]


def _columns(model: Any) -> list[str]:
    return [
        field.attname
        for field in model._meta.local_concrete_fields
        if not field.generated and (model._meta.db_table, field.attname) not in _SECRET_COLUMNS
    ]


def _is_routed_here(model: Any) -> bool:
    return router.allow_migrate_model(DEFAULT_DB_ALIAS, model)


def _file_of(model: Any) -> str:
    return f"tables/{model._meta.db_table}.jsonl"


def _left_out(models: list[Any]) -> list[str]:
    held = {"django_migrations", *(model._meta.db_table for model in models)}
    # Our cache and our search index have no model, and are made anew.
    tables = [name for name in connection.introspection.table_names() if not name.startswith("chatapp_")]
    return [
        *(f'the database "{alias}"' for alias in connections if alias != DEFAULT_DB_ALIAS),
        *(f"the table {name}" for name in tables if name not in held),
    ]


def _as_text(value: object) -> str:
    """As the field's `to_python` reads it."""
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    if isinstance(value, timedelta):
        return duration_string(value)
    return str(value)


def _insert(model: Any, rows: Iterator[dict[str, Any]]) -> None:
    fields = model._meta.local_concrete_fields
    encoded = [field for field in fields if isinstance(field, BinaryField | DurationField)]
    objects = (model(**row | {f.attname: f.to_python(row[f.attname]) for f in encoded}) for row in rows)
    # bulk_create refuses a model that inherits a table, and would set these times to the present.
    if model._meta.parents or any(vars(f).get("auto_now") or vars(f).get("auto_now_add") for f in fields):
        for each in objects:
            Model.save_base(each, raw=True, force_insert=True, using=DEFAULT_DB_ALIAS)
    else:
        while batch := list(islice(objects, BATCH)):
            model._base_manager.using(DEFAULT_DB_ALIAS).bulk_create(batch)


def _stored_files(folder: str = "") -> Iterator[str]:
    with contextlib.suppress(FileNotFoundError):  # Its conversation was deleted meanwhile.
        folders, files = default_storage.listdir(folder)
        yield from (folder + name for name in files)
        for inner in folders:
            yield from _stored_files(f"{folder}{inner}/")
