"""The `mcpServers` file, as Claude Desktop and Claude Code write it."""

import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from tools.definition import DefinitionError
from tools.text import MASK, mask_secrets

_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")


class _Entry(BaseModel):
    """Other clients' keys are ignored."""

    model_config = ConfigDict(coerce_numbers_to_str=True)
    type: str = ""
    command: str = ""
    args: list[str] = []
    env: dict[str, str | bool] = {}
    cwd: str = "."
    url: str = ""
    headers: dict[str, str] = {}
    disabled: bool = False


@dataclass(frozen=True)
class ServerConfig:
    name: str
    command: str = ""
    args: list[str] = field(default_factory=list, repr=False)
    env: dict[str, str] = field(default_factory=dict, repr=False)
    cwd: Path = Path()
    url: str = field(default="", repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    problem: str = ""  # Why it can't be started. The other servers still are.

    def mask(self, text: str) -> str:
        """Its address, headers and variables may be secret, whatever they are called."""
        words = [self.url, *(word for value in self.headers.values() for word in value.split()[-1:])]
        for secret in [*words, *(value for value in self.env.values() if not value.startswith(("/", "~")))]:
            text = text.replace(secret, MASK) if len(secret) >= 8 else text
        return mask_secrets(text)


def read(file: Path) -> list[ServerConfig]:
    try:
        data = json.loads(file.read_bytes())
    except (OSError, ValueError) as error:
        raise DefinitionError(f"TOOLTRAIL_MCP_CONFIG: {file} can't be read as JSON: {error}") from error
    servers = data.get("mcpServers") if isinstance(data, dict) else None
    if not isinstance(servers, dict):
        raise DefinitionError(f'TOOLTRAIL_MCP_CONFIG: {file} has no "mcpServers" object.')
    return [found for name, entry in servers.items() if (found := _server(name, entry, file.parent))]


def _server(name: str, data: Any, folder: Path) -> ServerConfig | None:
    try:
        entry = _Entry.model_validate(data)
    except ValidationError as error:
        fault = error.errors()[0]
        return ServerConfig(name, problem=f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}")
    if entry.disabled:
        return None
    if entry.type == "sse":
        return ServerConfig(
            name, problem="The SSE transport isn't supported. Use its streamable HTTP address."
        )
    if bool(entry.command) == bool(entry.url):
        return ServerConfig(name, problem='It needs either "command" or "url".')
    try:
        return ServerConfig(
            name,
            os.path.expanduser(_expand(entry.command)),  # noqa: PTH111 (Path would drop a leading "./".)
            [_expand(each) for each in entry.args],
            {key: _expand(v) if isinstance(v, str) else json.dumps(v) for key, v in entry.env.items()},
            folder / Path(_expand(entry.cwd)).expanduser(),
            _expand(entry.url),
            {key: _expand(value) for key, value in entry.headers.items()},
        )
    except KeyError as error:
        return ServerConfig(name, problem=f"The environment variable {error.args[0]} is not set.")


def _expand(text: str) -> str:
    def value(found: re.Match[str]) -> str:
        return os.environ[found[1]] if found[2] is None else os.environ.get(found[1]) or found[2]

    return _VARIABLE.sub(value, text)
