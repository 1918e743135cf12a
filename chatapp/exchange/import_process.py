"""The child process in which a server reads a large import. `importing.import_upload` starts it."""

import os
from pathlib import Path
from uuid import UUID

import django
from django.conf import settings
from django.contrib.auth import get_user_model
from django.utils import translation


def run(
    path: Path, owner_id: int, language: str, home: Path, database_name: str
) -> dict[UUID, list[str]] | str:
    """Returns the repairs of each conversation by its id, or why the file can't be read."""
    os.environ["DJANGO_SETTINGS_MODULE"] = "chatapp.settings"
    os.environ["TOOLTRAIL_HOME"] = str(home)
    settings.DATABASES["default"]["NAME"] = database_name
    django.setup()
    # These import the models, which need Django to be set up.
    from chatapp.exchange.bundle import Unreadable
    from chatapp.exchange.importing import import_file

    translation.activate(language)
    try:
        with path.open("rb") as file:
            bundles = import_file(file, get_user_model().objects.get(pk=owner_id))
    except Unreadable as error:
        return str(error)
    return {bundle.conversation.pk: bundle.repairs for bundle in bundles}
