"""What `serve --reload` watches besides imported modules and `.env` files."""

from pathlib import Path

from django.apps import apps
from django.conf import settings

from chatapp.server.watching import Watcher
from tools.definition import DefinitionError
from tools.mcp import config_file


def watch_configured_files(watcher: Watcher) -> None:
    for source in settings.TOOLTRAIL_TOOLS:
        if source.endswith(".py"):  # It may not exist yet, or be a link that is pointed elsewhere.
            watcher.watch(settings.TOOLTRAIL_TOOLS_FOLDER / Path(source).expanduser())
    if settings.TOOLTRAIL_MCP_CONFIG:
        watcher.watch(settings.TOOLTRAIL_MCP_CONFIG, _servers_in)
    for app in apps.get_app_configs():
        if not watcher.is_library(app.path):
            watcher.watch(Path(app.path, "migrations"), _migrations_in)


def _servers_in(file: Path) -> object:
    """Claude Code keeps its own state in the same file, and writes it all the time."""
    try:
        return [section for section in config_file.sections(file) if section.servers]
    except DefinitionError as error:
        return str(error)


def _migrations_in(folder: Path) -> set[str]:
    return {file.name for file in folder.glob("[!._~]*.py")}
