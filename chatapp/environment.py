"""Reading the operator's settings: the environment, the `.env` files and the data folder."""

import os
import re
import secrets
from dataclasses import asdict, dataclass
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url
import dotenv
import filelock
import platformdirs
from django.core.exceptions import ImproperlyConfigured

PACKAGE = Path(__file__).resolve().parent
# In a wheel, templates and static files sit inside the package. In a checkout they sit beside it.
IS_CHECKOUT = not (PACKAGE / "templates").is_dir()
ROOT = PACKAGE.parent if IS_CHECKOUT else PACKAGE

_set_by_file_in: dict[str, Path] = {}
env_files: list[Path] = []  # Those that were looked for.


@dataclass(frozen=True)
class Limits:
    """Each is set by TOOLTRAIL_ and its name in capitals. docs/settings.md explains them."""

    max_message_chars: int = 200_000
    max_tokens: int = 32_000
    max_steps: int = 25
    max_parallel_calls: int = 32
    tool_timeout: int = 60
    drain_seconds: int = 25
    max_result_chars: int = 100_000
    max_total_result_chars: int = 400_000
    max_stored_result_bytes: int = 10_000_000
    stream_timeout: int = 120
    max_retries: int = 4
    max_sends_per_minute: int = 60
    max_runs: int = 5
    max_attachments: int = 10
    max_attachment_bytes: int = 20_000_000
    max_import_bytes: int = 100_000_000


@dataclass(frozen=True)
class Traces:
    """What Tooltrail itself makes of the OTEL_* variables. OpenTelemetry's SDK reads the rest."""

    is_on: bool = False
    with_content: bool = False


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


def switch(name: str, default: bool) -> bool:
    if not text(name):
        return default
    return choice(name, ["on", "off"]) == "on"


def choice(name: str, allowed: list[str]) -> str:
    value = text(name, allowed[0]).lower()
    if value not in allowed:
        raise ImproperlyConfigured(f'{name} must be one of {", ".join(allowed)}, not "{value}".')
    return value


def path(name: str) -> Path:
    return (folder_of(name) / Path(text(name)).expanduser()).resolve()


def folder_of(name: str) -> Path:
    """Where a relative path in this setting starts: beside its `.env` file, or else in the working folder."""
    return _set_by_file_in.get(name) or Path.cwd()


def number(name: str, default: int, least: int = 1) -> int:
    value = text(name, str(default)).replace("_", "")
    if not value.isdecimal() or int(value) < least:
        raise ImproperlyConfigured(f'{name} must be a whole number from {least} up, not "{value}".')
    return int(value)


def dollars(name: str) -> Decimal | None:
    value = text(name).removeprefix("$")
    if not value:
        return None
    if not re.fullmatch(r"\d+(\.\d+)?", value):
        raise ImproperlyConfigured(f'{name} must be an amount such as 5 or 2.50, not "{value}".')
    return Decimal(value)


def limits() -> Limits:
    # A cut result needs room for the marker that says so.
    least = {"max_retries": 0, "drain_seconds": 0, "max_result_chars": 500, "max_stored_result_bytes": 500}
    values = {}
    for name, default in asdict(Limits()).items():
        values[name] = number(f"TOOLTRAIL_{name.upper()}", default, least.get(name, 1))
    return Limits(**values)


def public_origin() -> str:
    """TOOLTRAIL_URL, spelled as browsers spell it in an Origin header."""
    value = text("TOOLTRAIL_URL")
    if not value:
        return ""
    url = urlsplit(value.lower())
    if url.scheme not in ("http", "https") or not url.hostname or url.path.strip("/"):
        raise ImproperlyConfigured(
            f'TOOLTRAIL_URL must look like https://chat.example.com, with no path, not "{value}".'
        )
    default_port = {"http": ":80", "https": ":443"}[url.scheme]
    return f"{url.scheme}://{url.netloc.removesuffix(default_port)}"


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


def traces() -> Traces:
    def otlp(suffix: str) -> str:
        specific = f"OTEL_EXPORTER_OTLP_TRACES_{suffix}"
        return specific if text(specific) else f"OTEL_EXPORTER_OTLP_{suffix}"

    endpoint = otlp("ENDPOINT")
    protocol = otlp("PROTOCOL")
    is_wanted = "otlp" in text("OTEL_TRACES_EXPORTER", "otlp").lower()
    if not text(endpoint) or not is_wanted or text("OTEL_SDK_DISABLED").lower() == "true":
        return Traces()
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
    return Traces(is_on=True, with_content=capture in on)


def database(home: Path) -> dict[str, Any]:
    url = text("DATABASE_URL")
    if not url:
        # Without IMMEDIATE, a transaction that reads and then writes fails at once with "locked".
        pragmas = "PRAGMA journal_mode=WAL; PRAGMA secure_delete=ON"
        options = {"transaction_mode": "IMMEDIATE", "timeout": 20, "init_command": pragmas}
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


def set_by_files() -> dict[str, str]:
    """By variable, the folder of the `.env` file that set it. A path in its value is relative to that."""
    return {name: str(folder) for name, folder in _set_by_file_in.items()}


def note_set_by_files(folders: dict[str, str]) -> None:
    _set_by_file_in.update({name: Path(folder) for name, folder in folders.items()})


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
            _set_by_file_in[name] = folder
