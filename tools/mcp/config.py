"""Each server of the operator's config file: how to reach it, and which of its values are secret."""

import json
import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from dotenv import dotenv_values
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from tools.json_values import as_object
from tools.masking import SHORTEST_SECRET
from tools.mcp.config_file import ADDRESS_KEYS, Section, sections
from tools.mcp.variables import Variables
from tools.text import MASK, mask_secrets

_SECRET_ARGUMENT = re.compile(
    r"(?:^|\0)-[\w-]*(?:key|token|secret|password|header|auth)[=\0]([^\0]+)", re.IGNORECASE
)

env_files: set[Path] = set()  # Those that entries have named, for `serve --reload`.


class OAuth(BaseModel):
    """With no `clientId`, Tooltrail registers itself with the authorization server."""

    model_config = ConfigDict(coerce_numbers_to_str=True)
    client_id: str = Field("", validation_alias=AliasChoices("clientId", "client_id"))
    client_secret: str = Field("", validation_alias=AliasChoices("clientSecret", "client_secret"), repr=False)
    issuer: str = ""
    skips_issuer_check: bool = Field(False, validation_alias="skipIssuerCheck")
    scopes: list[str] | None = None
    client_metadata_url: str = Field("", validation_alias="clientMetadataUrl", pattern="^$|^https://[^/]+/.")


class _Entry(BaseModel):
    """Other clients' keys are ignored."""

    model_config = ConfigDict(coerce_numbers_to_str=True)
    type: Any = Field("", validation_alias=AliasChoices("type", "transport", "transportType"))
    command: str = ""
    args: list[str] = []
    env: dict[str, Any] = {}
    env_file: str = Field("", validation_alias="envFile")
    cwd: str = "."
    url: str = Field("", validation_alias=AliasChoices(*ADDRESS_KEYS))
    headers: dict[str, str | None] = {}
    oauth: dict[str, Any] | bool = True
    disabled: bool = False
    enabled: bool = True


@dataclass(frozen=True)
class ServerConfig:
    name: str
    command: str = ""
    args: list[str] = field(default_factory=list, repr=False)
    env: dict[str, str] = field(default_factory=dict, repr=False)
    cwd: Path = Path()
    url: str = field(default="", repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    answers: list[str] = field(default_factory=list, repr=False)  # The values of its ${input:…} variables.
    is_sse: bool = False
    oauth: OAuth | None = None  # None if users can't have accounts there.
    problem: str = ""  # Why it can't be started. The other servers still are.

    def mask(self, text: str) -> str:
        """Its address, headers and variables may be secret, whatever they are called."""
        credentials = [*self.headers.values(), *_SECRET_ARGUMENT.findall("\0".join(self.args))]
        values = [value for value in [*self.env.values(), *self.answers] if not value.startswith(("/", "~"))]
        secrets = [
            self.url,
            self.oauth.client_secret if self.oauth else "",
            *(word for value in credentials for word in value.split()[-1:]),
            *values,
            *(line for value in values for line in value.splitlines()),  # Stderr is masked line by line.
        ]
        for secret in sorted(secrets, key=len, reverse=True):
            if len(secret) >= SHORTEST_SECRET:
                text = text.replace(secret, MASK)
        return mask_secrets(text)


def read(file: Path) -> list[ServerConfig]:
    """Raises DefinitionError for a file that can't be read. A bad entry only gets a `problem`."""
    servers: dict[str, ServerConfig] = {}
    seen = []
    for section in sections(file):
        for name, entry in section.servers.items():
            if (name, entry) in seen:
                continue
            server = _server(name, entry, section)
            if not server:
                continue
            seen.append((name, entry))
            while server.name in servers:
                server = replace(server, name=f"{server.name}-{section.project or 2}")
            servers[server.name] = server
    return list(servers.values())


def _server(name: str, data: Any, section: Section) -> ServerConfig | None:
    if not isinstance(data, dict):
        is_comment = name.startswith(("//", "_", "$", "#"))
        if is_comment:
            return None
        return ServerConfig(name, problem="Its entry must be an object.")
    try:
        entry = _Entry.model_validate({key: value for key, value in data.items() if value is not None})
        if entry.disabled or not entry.enabled:
            return None
        if bool(entry.command) == bool(entry.url):
            raise ValueError('It needs either "command" or "url".')
        if entry.url:
            return _remote(name, entry, section)
        return _local(name, entry, section)
    except ValidationError as error:
        fault = error.errors()[0]
        return ServerConfig(name, problem=f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}")
    except ValueError as error:
        return ServerConfig(name, problem=str(error))


def _local(name: str, entry: _Entry, section: Section) -> ServerConfig:
    variables = Variables(section)

    def path(text: str) -> str:
        return os.path.expanduser(variables.expand(text))  # noqa: PTH111 (Path would drop a leading "./".)

    env = _env_file(section.workspace / path(entry.env_file)) if entry.env_file else {}
    for key, value in entry.env.items():
        if value is None:
            env.pop(key, None)
        else:
            env[key] = variables.expand(value if isinstance(value, str) else json.dumps(value))
    args = [variables.expand(each) for each in entry.args]
    cwd = section.workspace / path(entry.cwd)
    return ServerConfig(name, path(entry.command), args, env, cwd, answers=variables.answers)


def _env_file(file: Path) -> dict[str, str]:
    env_files.add(file.resolve())
    try:
        with file.open("rb") as content:
            encoding = json.detect_encoding(content.read(4))
        with file.open(encoding=encoding) as text:
            values = dotenv_values(stream=text, interpolate=False)
    except (OSError, UnicodeError) as error:
        raise ValueError(f"Its envFile can't be read: {error}") from error
    return {key: value for key, value in values.items() if value is not None}


def _remote(name: str, entry: _Entry, section: Section) -> ServerConfig:
    variables = Variables(section)
    url = variables.expand(entry.url).strip()
    if not url.lower().startswith(("http://", "https://")):
        raise ValueError("Its url must start with http:// or https://.")
    headers = {key: variables.expand(v).strip() for key, v in entry.headers.items() if v is not None}
    for key, value in headers.items():
        if not re.fullmatch(r"[!-9;-~]+", key) or not re.fullmatch(r"[\t -~]*", value):
            raise ValueError(f'Its header "{key}" holds a character that HTTP doesn\'t allow.')
    # A configured key is everybody's, and a 401 then means that it is wrong.
    has_key = any(re.search("auth|key|token", key, re.IGNORECASE) for key in headers)
    has_key |= "@" in url.split("/")[2]
    if entry.oauth is False or (has_key and entry.oauth is True):
        oauth = None
    else:
        oauth = _oauth(entry, variables)
    is_sse = entry.type == "sse"
    return ServerConfig(name, url=url, headers=headers, answers=variables.answers, is_sse=is_sse, oauth=oauth)


def _oauth(entry: _Entry, variables: Variables) -> OAuth:
    given = as_object(entry.oauth)
    fields = {key: variables.expand(v) if isinstance(v, str) else v for key, v in given.items()}
    scopes = fields.get("scopes")
    if isinstance(scopes, list):
        scopes = " ".join(map(str, scopes))
    if isinstance(scopes, str):
        fields["scopes"] = scopes.split()
    oauth = OAuth.model_validate(fields)
    if oauth.client_id and not oauth.issuer:
        raise ValueError('Its "oauth" needs the "issuer" with which that clientId is registered.')
    return oauth
