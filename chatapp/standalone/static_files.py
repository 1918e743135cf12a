"""Browsers keep our scripts and styles, whose addresses change whenever one of them does."""

import hashlib
from pathlib import Path
from wsgiref.headers import Headers

from chatapp.folders import ROOT

FOLDER: Path = ROOT / "static"


def _version() -> str:
    digest = hashlib.sha256()
    for file in sorted(FOLDER.rglob("*")):
        if file.is_file():
            digest.update(file.read_bytes())
    return digest.hexdigest()[:12]


PATH: str = f"static/{_version()}/"


def let_browsers_keep_ours(headers: Headers, path: str, url: str) -> None:
    """Other files can change while `PATH` stays, so browsers ask about those each time."""
    if PATH in url and Path(path).is_relative_to(FOLDER):
        headers["Cache-Control"] = "max-age=31536000, public, immutable"
