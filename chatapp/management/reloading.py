"""What `serve --reload` watches besides imported modules. Its parent imports this, and so no model may be."""

import contextlib
from pathlib import Path

from django.apps import apps
from django.conf import settings

from chatapp.server.reloadable import Watch, report, watch_own_files, watch_tools
from tools.definition import DefinitionError
from tools.mcp import config, config_file
from tools.python.importing import authors_files


def watch_configured_files() -> None:
    watch_own_files()
    folder = settings.TOOLTRAIL_TOOLS_FOLDER
    for source in settings.TOOLTRAIL_TOOLS:  # It may not exist yet, or be a link that is pointed elsewhere.
        watch_tools([folder / Path(source).expanduser()])
    if settings.TOOLTRAIL_MCP_CONFIG:
        report(Watch(settings.TOOLTRAIL_MCP_CONFIG, servers_in))
        with contextlib.suppress(DefinitionError):
            config.read(settings.TOOLTRAIL_MCP_CONFIG)
        for file in config.env_files:
            report(Watch(file))
    own_folders = {file.parent for file in authors_files()}
    for app in apps.get_app_configs():
        if Path(app.path) in own_folders:
            report(Watch(Path(app.path, "migrations"), _migrations_in))


def _migrations_in(folder: Path) -> set[str]:
    return {file.name for file in folder.glob("[!._~]*.py")}


def servers_in(file: Path) -> object:
    """Claude Code keeps its own state in the same file, and writes it all the time."""
    try:
        return [section for section in config_file.sections(file) if section.servers]
    except DefinitionError as error:
        return str(error)
