"""Reading the standalone server's settings: the environment, the `.env` files and the data folder."""

import json
import os
import re
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url
import dj_email_url
import dotenv
import platformdirs
from django.core.exceptions import ImproperlyConfigured

from chatapp import conf
from chatapp.folders import IS_CHECKOUT, ROOT, kept_secret, private_file

# By variable, the folder of the `.env` file that set it, as JSON. So a child process knows it too.
SET_BY_FILES = "TOOLTRAIL_SET_BY_FILES"

env_files: list[Path] = []  # Those that were looked for.


@cache
def open_home() -> Path:
    """Read the `.env` files, and return the data folder, made if need be."""
    if IS_CHECKOUT:
        _read_env_file(ROOT)
    if text("TOOLTRAIL_HOME"):
        home = path("TOOLTRAIL_HOME")
    else:
        home = platformdirs.user_data_path("tooltrail", appauthor=False)
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(f"The data folder (TOOLTRAIL_HOME) can't be made: {error}") from error
    _read_env_file(home)
    return home


def text(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def items(name: str) -> list[str]:
    return [item.strip() for item in text(name).split(",") if item.strip()]


def choice(name: str, allowed: list[str]) -> str:
    value = text(name, allowed[0]).lower()
    if value not in allowed:
        raise ImproperlyConfigured(f'{name} must be one of {", ".join(allowed)}, not "{value}".')
    return value


def path(name: str) -> Path:
    return (folder_of(name) / Path(text(name)).expanduser()).resolve()


def folder_of(name: str) -> Path:
    """Where a relative path in this setting starts: beside its `.env` file, or else in the working folder."""
    return Path(set_by_files().get(name) or Path.cwd())


def number(name: str, default: int, least: int = 1) -> int:
    value = text(name, str(default)).replace("_", "")
    if not value.isdecimal() or int(value) < least:
        raise ImproperlyConfigured(f'{name} must be a whole number from {least} up, not "{value}".')
    return int(value)


def tooltrail_config() -> conf.Config:
    home = open_home()
    values: dict[str, object] = {name: text(name) for name in conf.FIELDS if text(name)}
    values |= {
        "TOOLTRAIL_HOME": home,
        "TOOLTRAIL_MODELS": items("TOOLTRAIL_MODELS"),
        "TOOLTRAIL_TOOLS": items("TOOLTRAIL_TOOLS"),
        "TOOLTRAIL_TOOLS_FOLDER": folder_of("TOOLTRAIL_TOOLS"),
        "TOOLTRAIL_MCP_CONFIG": path("TOOLTRAIL_MCP_CONFIG") if text("TOOLTRAIL_MCP_CONFIG") else None,
        "TOOLTRAIL_DAILY_DOLLARS": text("TOOLTRAIL_DAILY_DOLLARS").removeprefix("$") or None,
    }
    values["TOOLTRAIL_MAIL"] = bool(text("TOOLTRAIL_EMAIL_URL"))
    values["TOOLTRAIL_TRACES"], values["TOOLTRAIL_TRACES_CONTENT"] = traces()
    if not text("TOOLTRAIL_CREDENTIALS_KEY"):
        values["TOOLTRAIL_CREDENTIALS_KEY"] = kept_secret(home / "credentials-key")
    return conf.parse(values)


def mail_settings(public_url: str) -> dict[str, Any]:
    """Django's, from TOOLTRAIL_EMAIL_URL."""
    url = text("TOOLTRAIL_EMAIL_URL")
    if not url:
        return {}
    if not public_url:
        raise ImproperlyConfigured("TOOLTRAIL_EMAIL_URL is set, so TOOLTRAIL_URL must be too, for the links.")
    try:
        found: dict[str, Any] = dj_email_url.parse(url)
    except ValueError:
        found = {}
    # A password with a bare #, / or ? would be read as the host's end.
    is_split = url.partition("_email=")[0].count("@") != urlsplit(url).netloc.count("@")
    if is_split or "EMAIL_BACKEND" not in found:  # The value isn't quoted, since it may hold a password.
        raise ImproperlyConfigured(
            "TOOLTRAIL_EMAIL_URL must look like submission://user:password@host:587, "
            "with any #, / or ? in the password percent-encoded."
        )
    if found["EMAIL_PORT"] == 465:  # That port speaks TLS from the start.
        found |= {"EMAIL_USE_SSL": True, "EMAIL_USE_TLS": False}
    settings = {"DEFAULT_FROM_EMAIL": f"tooltrail@{urlsplit(public_url).hostname}"}
    return settings | {name: value for name, value in found.items() if value is not None}


def oidc_issuer() -> str:
    """TOOLTRAIL_OIDC_URL, ready for /.well-known/… to be added. Auth0's and Authentik's end in a slash."""
    value = text("TOOLTRAIL_OIDC_URL")
    if value and not re.fullmatch(r"https?://[^/\s]+\S*", value, re.IGNORECASE):
        raise ImproperlyConfigured(
            f'TOOLTRAIL_OIDC_URL must look like https://accounts.google.com, not "{value}".'
        )
    if value and not text("TOOLTRAIL_OIDC_CLIENT_ID"):
        raise ImproperlyConfigured("TOOLTRAIL_OIDC_URL is set, so TOOLTRAIL_OIDC_CLIENT_ID must be too.")
    return value.rstrip("/")


def traces() -> tuple[bool, bool]:
    """Whether traces are sent, and with content. OpenTelemetry's SDK reads the other OTEL_* variables."""

    def otlp(suffix: str) -> str:
        specific = f"OTEL_EXPORTER_OTLP_TRACES_{suffix}"
        return specific if text(specific) else f"OTEL_EXPORTER_OTLP_{suffix}"

    endpoint = otlp("ENDPOINT")
    protocol = otlp("PROTOCOL")
    is_wanted = "otlp" in text("OTEL_TRACES_EXPORTER", "otlp").lower()
    if not text(endpoint) or not is_wanted or text("OTEL_SDK_DISABLED").lower() == "true":
        return False, False
    if text(protocol, "http/protobuf").lower() != "http/protobuf":
        raise ImproperlyConfigured(
            f'{protocol} is "{text(protocol)}", but Tooltrail sends traces only as http/protobuf. '
            f"Set that, and point {endpoint} at the collector's HTTP port, which is usually 4318."
        )
    if not re.fullmatch(r"https?://[^/\s]+\S*", text(endpoint), re.IGNORECASE):  # It may hold a password.
        raise ImproperlyConfigured(f"{endpoint} must be an address that begins with http:// or https://.")
    # The conventions began with true and false, and now name where content goes. We send no log events.
    off = ["false", "no_content", "event_only"]
    on = ["true", "span_only", "span_and_event"]
    capture = choice("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", off + on)
    return True, capture in on


def database(home: Path) -> dict[str, Any]:
    url = text("DATABASE_URL")
    if not url:
        pragmas = "PRAGMA journal_mode=WAL; PRAGMA secure_delete=ON"
        options = conf.SQLITE_LOCKING | {"init_command": pragmas}
        file = private_file(home / "tooltrail.sqlite3")
        return {"ENGINE": "django.db.backends.sqlite3", "NAME": file, "OPTIONS": options}
    try:
        config: dict[str, Any] = dict(dj_database_url.parse(url, conn_health_checks=True))
    except ValueError:
        config = {}
    if config.get("ENGINE") != "django.db.backends.postgresql" or not config["NAME"]:
        raise ImproperlyConfigured("DATABASE_URL must look like postgresql://user:password@host/name.")
    pool = {"min_size": 2, "max_size": _connections() - tools_pool()["max_size"], "timeout": 5}
    config["OPTIONS"] = {
        "connect_timeout": 5,
        **config.get("OPTIONS", {}),
        "pool": {**pool, "reconnect_timeout": 2},
    }
    return config


def tools_pool() -> dict[str, int]:
    """The tool process's own. The server's threads keep seven connections, and its pages half of the rest."""
    return {
        "min_size": 0,
        "max_size": (_connections() - 7) // 2,
        "timeout": 3600,  # A call has its own timeout.
    }


def _connections() -> int:
    return number("TOOLTRAIL_DATABASE_CONNECTIONS", 20, least=10)


def set_by_files() -> dict[str, str]:
    """By variable, the folder of the `.env` file that set it. A path in its value is relative to that."""
    return dict(json.loads(os.environ.get(SET_BY_FILES, "{}")))


def _read_env_file(folder: Path) -> None:
    env_files.append(folder / ".env")
    if (folder / ".env").is_dir():  # A virtual environment.
        return
    try:
        with (folder / ".env").open(encoding="utf-8-sig") as file:
            values = dotenv.dotenv_values(stream=file, interpolate=False)
    except FileNotFoundError:
        return
    except (OSError, UnicodeError) as error:
        raise ImproperlyConfigured(f"{folder / '.env'} can't be read as UTF-8 text: {error}") from error
    for name, value in values.items():
        if value and name not in os.environ:
            os.environ[name] = value
            os.environ[SET_BY_FILES] = json.dumps(set_by_files() | {name: str(folder)})
