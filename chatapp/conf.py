"""Tooltrail's settings, with their defaults. docs/settings.md explains them.

Each is the Django setting TOOLTRAIL_ and its name in capitals. The standalone server takes them from
environment variables of the same names.
"""

import json
import os
from collections.abc import Mapping
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from django.apps import apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed
from django.dispatch import receiver
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from chatapp.claude.prices import Price
from chatapp.claude.providers import PROVIDERS

# For the standalone server, and for any site's tools. Without IMMEDIATE, a transaction that reads and then
# writes doesn't wait for the lock, but fails at once as "locked".
SQLITE_LOCKING: dict[str, Any] = {"transaction_mode": "IMMEDIATE", "timeout": 20}

# A description ends the sentence "… must", with which a wrong value is refused.
Count = Annotated[int, Field(ge=1, description="be a whole number from 1 up")]
CountOrZero = Annotated[int, Field(ge=0, description="be a whole number from 0 up")]
ResultSize = Annotated[int, Field(ge=500, description="be a whole number from 500 up")]  # Room for a mark.
Switch = Annotated[bool, Field(description="be one of on, off")]
Names = Annotated[list[str], Field(description="be a list of strings")]
Text = Annotated[str, Field(description="be a string")]


def _is_direct() -> bool:
    """A gateway may refuse the API's optional features."""
    return not os.environ.get("ANTHROPIC_BASE_URL", "").strip()


def _default_model(earlier: dict[str, Any]) -> str:
    return f"{PROVIDERS[earlier['provider']].model_prefix}claude-sonnet-5-6"


def _default_title_model(earlier: dict[str, Any]) -> str:
    return f"{PROVIDERS[earlier['provider']].model_prefix}claude-haiku-5-5"


class Config(BaseModel):
    model_config = ConfigDict(frozen=True, alias_generator=lambda name: f"TOOLTRAIL_{name.upper()}")

    home: Path = Field(description="be the path of a folder for Tooltrail's private files")
    url: str = Field(default="", description="look like https://chat.example.com")
    provider: str = Field(default="anthropic", description=f"be one of {', '.join(PROVIDERS)}")
    model: Text = Field(default_factory=_default_model)
    models: Names = []
    prices: dict[str, Price] = Field(
        default={},
        description='look like {"my-model": {"input": 3, "output": 15}}, in dollars a million tokens',
    )
    titles: Switch = True
    title_model: Text = Field(default_factory=_default_title_model)
    citations: Switch = True
    tool_search: Switch = Field(default_factory=_is_direct)
    cache_diagnostics: Switch = Field(default_factory=_is_direct)
    mcp_config: Path | None = Field(default=None, description="be the path of a file")
    tools: Names = []
    tools_folder: Path = Field(description="be the path of a folder")  # Where a path in `tools` starts.
    daily_dollars: Decimal | None = Field(default=None, ge=0, description="be an amount such as 5 or 2.50")
    daily_tokens: int | None = Field(default=None, ge=0, description="be a whole number from 0 up")
    credentials_key: Text = ""
    admin_site: Text = "django.contrib.admin.site"
    mail: Switch = Field(default_factory=lambda earlier: bool(earlier["url"]))  # Its links need the address.
    traces: Switch = False
    traces_content: Switch = False

    max_message_chars: Count = 200_000
    max_tokens: Count = 32_000
    max_steps: Count = 100
    max_parallel_calls: Count = 32
    tool_timeout: Count = 60
    drain_seconds: CountOrZero = 25
    max_result_chars: ResultSize = 100_000
    max_total_result_chars: Count = 400_000
    max_stored_result_bytes: ResultSize = 10_000_000
    stream_timeout: Count = 120
    max_retries: CountOrZero = 4
    max_sends_per_minute: Count = 60
    max_runs: Count = 5
    max_attachments: Count = 10
    max_attachment_bytes: Count = 20_000_000
    max_import_bytes: Count = 100_000_000

    @field_validator("provider")
    @classmethod
    def _known_provider(cls, name: str) -> str:
        if name.lower() not in PROVIDERS:
            raise ValueError(name)
        return name.lower()

    @field_validator("prices", mode="before")
    @classmethod
    def _from_a_variable(cls, prices: object) -> object:
        return json.loads(prices) if isinstance(prices, str) else prices

    @field_validator("url")
    @classmethod
    def _as_browsers_spell_it(cls, address: str) -> str:
        if not address:
            return ""
        url = urlsplit(address)
        if url.scheme not in ("http", "https") or not url.hostname or url.query or url.fragment:
            raise ValueError(address)
        default_port = {"http": ":80", "https": ":443"}[url.scheme]
        return f"{url.scheme}://{url.netloc.lower().removesuffix(default_port)}{url.path.rstrip('/')}"

    @property
    def origin(self) -> str:
        """The public address without its path, as in an Origin header. Blank if none is set."""
        return "/".join(self.url.split("/")[:3])


FIELDS = {str(field.alias): field for field in Config.model_fields.values()}


def parse(values: Mapping[str, object]) -> Config:
    """`values` are by the settings' names. Raises ImproperlyConfigured."""
    try:
        return Config.model_validate(values)
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        given = f', not "{values[name]}"' if name in values else ""
        raise ImproperlyConfigured(f"{name} must {FIELDS[name].description}{given}.") from None


@cache
def config() -> Config:
    values: dict[str, object] = {"TOOLTRAIL_TOOLS_FOLDER": Path.cwd()}
    base_dir = getattr(settings, "BASE_DIR", None)  # As `startproject` writes it.
    if base_dir:
        project = Path(base_dir).resolve()
        values = {"TOOLTRAIL_HOME": project / ".tooltrail", "TOOLTRAIL_TOOLS_FOLDER": project}
    values |= {name: getattr(settings, name) for name in FIELDS if hasattr(settings, name)}
    return parse(values)


@receiver(setting_changed)
def _read_again(**details: object) -> None:
    config.cache_clear()


def is_standalone() -> bool:
    """Otherwise Tooltrail is a guest in somebody's site."""
    return apps.is_installed("chatapp.standalone")
