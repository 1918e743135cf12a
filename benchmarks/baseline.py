"""Tooltrail at a fixed earlier commit, so that a gain is measured within one run on one machine."""

import importlib.metadata
import shutil
import subprocess
from typing import Any

from benchmarks.servers import HERE, Tooltrail, install

COMMIT = "1b66ac4c001d93ce4da2386210c82ee44567d3b8"
FOLDER = HERE.parent / ".baseline" / COMMIT[:7]
MISSING = (
    f"Commit {COMMIT[:7]} is not measured, because this copy of the repository lacks it. "
    "In a shallow clone, `git fetch --unshallow` gets it."
)
_GIT = ["git", "-C", str(HERE.parent)]


def is_available() -> bool:
    if FOLDER.exists():
        return True
    asking = [*_GIT, "cat-file", "-e", COMMIT]
    return bool(shutil.which("git")) and subprocess.run(asking, capture_output=True).returncode == 0


class Baseline(Tooltrail):
    """In an environment of its own, with today's version of every package that both use."""

    program = FOLDER / ".venv/bin/tooltrail"

    def command(self) -> list[Any]:
        if not FOLDER.exists():
            _unpack()
        others = (each for each in importlib.metadata.distributions() if each.name != "tooltrail")
        constraints = self.folder / "constraints.txt"
        constraints.write_text("".join(f"{each.name}=={each.version}\n" for each in others))
        install(FOLDER / ".venv", "--constraints", constraints, "--editable", FOLDER)
        return super().command()


def _unpack() -> None:
    """The folder gets its name last, so that an interrupted run leaves no half of it."""
    unfinished = FOLDER.with_suffix(".unfinished")
    unfinished.mkdir(parents=True, exist_ok=True)
    archive = subprocess.run([*_GIT, "archive", COMMIT], check=True, stdout=subprocess.PIPE).stdout
    subprocess.run(["tar", "-x", "-C", unfinished], input=archive, check=True)
    unfinished.rename(FOLDER)
