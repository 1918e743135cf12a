"""The child process in which a server reads a large import. `importing.import_upload` starts it."""

import os
import sys
from pathlib import Path
from typing import Any
from uuid import UUID

import django
from django.conf import settings
from django.contrib.auth import get_user_model
from django.utils import translation


def run(
    path: Path, owner_id: Any, language: str, import_paths: list[str], folder: Path, database_name: str
) -> dict[UUID, list[str]] | str:
    """Returns the repairs of each conversation by its id, or why the file can't be read.

    With the server's `import_paths`, working folder and variables, it finds the same settings.
    """
    sys.path[:] = import_paths
    os.chdir(folder)
    settings.DATABASES["default"]["NAME"] = database_name
    django.setup()
    # These import the models, which need Django to be set up.
    from chatapp.exchange.bundle import Unreadable
    from chatapp.exchange.importing import import_file

    translation.activate(language)
    try:
        with path.open("rb") as file:
            bundles = import_file(file, get_user_model()._default_manager.get(pk=owner_id))
    except Unreadable as error:
        return str(error)
    return {bundle.conversation.pk: bundle.repairs for bundle in bundles}
