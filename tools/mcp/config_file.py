"""Finding the servers in a config file, wherever the client that wrote it keeps them."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tools.definition import DefinitionError
from tools.json_values import as_list, as_object, objects_in

ADDRESS_KEYS = ("url", "serverUrl", "httpUrl")

_STRING = r'("(?:[^"\\\n]|\\.)*")'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*[\s\S]*?\*/")
_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*[\]}}])")


@dataclass(frozen=True)
class Section:
    """One object of servers by name, and the folder that its paths are relative to."""

    servers: dict[str, Any]
    workspace: Path
    inputs: dict[str, str]  # The defaults of VS Code's ${input:…} variables.
    project: str = ""


def sections(file: Path) -> list[Section]:
    data = _parse(file)
    folder = file.absolute().parent
    workspace = folder.parent if folder.name in (".vscode", ".cursor") else folder
    settings = as_object(data.get("mcp"))  # VS Code's settings.json
    inputs = _input_defaults(data.get("inputs") or settings.get("inputs"))
    places = [
        data.get("mcpServers"),
        data.get("servers"),
        settings.get("servers"),
        data.get("context_servers"),
    ]
    found = [Section(_enabled(each, data), workspace, inputs) for each in places if isinstance(each, dict)]
    projects = as_object(data.get("projects"))
    found += _working_project(projects)
    if found or any(map(_is_project, projects.values())):
        return found
    if bare := {name: entry for name, entry in data.items() if _is_entry(entry)}:
        return [Section(bare, workspace, inputs)]
    raise DefinitionError(f'TOOLTRAIL_MCP_CONFIG: {file} has no "mcpServers" or "servers" object.')


def _parse(file: Path) -> dict[str, Any]:
    """JSON with comments and trailing commas. A JSON5 parser would also take "C:\\Users" as "C:Users"."""
    try:
        content = file.read_bytes()
        text = content.decode(json.detect_encoding(content))
        return as_object(json.loads(_TRAILING_COMMA.sub(_blank, _COMMENT.sub(_blank, text))))
    except UnicodeDecodeError as error:
        raise DefinitionError(f"TOOLTRAIL_MCP_CONFIG: {file} must be saved as UTF-8 or UTF-16.") from error
    except (OSError, ValueError) as error:
        raise DefinitionError(f"TOOLTRAIL_MCP_CONFIG: {file} can't be read as JSON: {error}") from error


def _blank(found: re.Match[str]) -> str:
    """Strings stay. The rest becomes spaces, so that an error names the file's own line and column."""
    return found[1] or re.sub(r"[^\n]", " ", found[0])


def _working_project(projects: dict[str, Any]) -> Iterator[Section]:
    """Claude Code's file has every project's servers, and their keys aren't meant for this one's users."""
    here = Path.cwd().resolve()
    for path, project in projects.items():
        if _is_project(project) and Path(path).is_absolute() and Path(path).resolve() == here:
            yield Section(_enabled(project["mcpServers"], project), here, {}, here.name)


def _is_project(value: Any) -> bool:
    return isinstance(as_object(value).get("mcpServers"), dict)


def _enabled(servers: dict[str, Any], owner: dict[str, Any]) -> dict[str, Any]:
    disabled = as_list(owner.get("disabledMcpServers"))
    return {name: entry for name, entry in servers.items() if name not in disabled}


def _input_defaults(inputs: Any) -> dict[str, str]:
    declared = objects_in(inputs)
    return {str(each.get("id")): str(each["default"]) for each in declared if each.get("default") is not None}


def _is_entry(value: Any) -> bool:
    return any(key in as_object(value) for key in ("command", *ADDRESS_KEYS))
