"""Where Tooltrail's own files are, and its private ones."""

import secrets
from pathlib import Path

import filelock

from chatapp.conf import config

PACKAGE: Path = Path(__file__).resolve().parent
# In a wheel, templates and static files sit inside the package. In a checkout they sit beside it, and the
# package has links to them.
IS_CHECKOUT = (PACKAGE / "templates").is_symlink() or not (PACKAGE / "templates").is_dir()
ROOT: Path = PACKAGE.parent if IS_CHECKOUT else PACKAGE


def made_home() -> Path:
    """The data folder. A site's lies in its project by default, so git is told to leave it alone."""
    home = config().home
    if not home.exists():
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        (home / ".gitignore").write_text("*\n")
    return home


def private_file(file: Path) -> Path:
    """Make `file` for this user alone, even in a folder that others may read."""
    if not file.exists():  # Never opened otherwise: closing a file drops this process's SQLite locks on it.
        file.touch(mode=0o600)
    return file


def kept_secret(file: Path, first: str = "") -> str:
    """The secret in `file`. On first use it becomes `first`, or else a random one."""
    with filelock.FileLock(file.parent / "secrets.lock", mode=0o600):
        if not private_file(file).read_text():
            file.write_text(first or secrets.token_urlsafe(48))
        return file.read_text().strip()
