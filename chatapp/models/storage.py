"""The storage behind attachments, tools' images and imported files."""

import os
import tempfile
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.files.base import File
from django.core.files.storage import FileSystemStorage, Storage, storages

from chatapp.conf import config
from chatapp.folders import made_home


def storage() -> Storage:
    """STORAGES["tooltrail"], or else a folder that no web server serves."""
    if "tooltrail" in settings.STORAGES:
        return storages["tooltrail"]
    return AtomicStorage(config().home / "files")


class NotStored(OSError):
    """The disk refused a file. `strerror` says why, such as "No space left on device"."""


class AtomicStorage(FileSystemStorage):
    """A file gets its name only once it is whole on the disk, and replaces any file of that name."""

    def __init__(self, location: Path | None = None) -> None:
        super().__init__(location, allow_overwrite=True)

    def _save(self, name: str, content: "File[Any]") -> str:
        made_home()
        _write(Path(self.path(name)), content)
        return name


def _write(path: Path, content: "File[Any]") -> None:
    for folder in path.parent.parent, path.parent:  # mkdir() gives no mode to the parents that it makes.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, part = tempfile.mkstemp(".part", dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.writelines(content.chunks())
            file.flush()
            os.fsync(descriptor)
        Path(part).replace(path)
    finally:
        Path(part).unlink(missing_ok=True)
