"""An MCP server's tool as a definition that Tooltrail can offer, or the reason why it can't be."""

import hashlib
import json
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from tools.definition import NAME
from tools.json_values import as_object
from tools.results import Outcome
from tools.schema import drafts, offering
from tools.text import clean

CONNECT = "(connect)"  # The remote name of our own tool, which stands in for those that need an account.
CONNECTED = Outcome("success", "The user has connected their account. That server's tools are now offered.")
FOR_APPS_ONLY = (
    'its server keeps it for its own app, and not for a model (_meta.ui.visibility has no "model")'
)
FOR_TASKS_ONLY = 'it runs only as an MCP task (taskSupport is "required"), and Tooltrail starts none'


@dataclass(frozen=True)
class RemoteTool:
    remote_name: str
    definition: dict[str, Any]
    problem: str  # Why it can't be offered, if it can't.


def describe(
    server: str, name: str, description: str | None, schema: dict[str, Any], withheld: str = ""
) -> RemoteTool:
    converted, problem = _converted(clean(json.dumps(schema, ensure_ascii=False)))
    definition = {"name": local_name(server, name), "description": clean(description or name)}
    return RemoteTool(clean(name), {**definition, "input_schema": converted}, withheld or problem)


def why_withheld(listed: dict[str, Any]) -> str:
    """`listed` is an item of the server's answer to `tools/list`."""
    visibility = as_object(as_object(listed.get("_meta")).get("ui")).get("visibility")
    if isinstance(visibility, list) and "model" not in visibility:
        return FOR_APPS_ONLY
    if as_object(listed.get("execution")).get("taskSupport") == "required":
        return FOR_TASKS_ONLY
    return ""


def stand_in(server: str) -> RemoteTool:
    """For a server that lists its tools only to users who have connected their accounts."""
    description = (
        f'Ask the user to connect their account at the MCP server "{server}". '
        "Its tools are offered only after that, so call this whenever a request may need that service."
    )
    tool = describe(server, "connect_account", description, {"type": "object", "properties": {}})
    return RemoteTool(CONNECT, tool.definition, "")


@lru_cache(maxsize=5_000)  # Checking takes up to 40 ms, and a server lists its tools again and again.
def _converted(text: str) -> tuple[dict[str, Any], str]:
    try:
        schema = drafts.as_2020_12(json.loads(text))
        json.dumps(schema, allow_nan=False)
        faults = drafts.faults(schema, check_patterns=False)
        if not faults and (offered := offering.offered(schema)) != schema:
            faults = drafts.faults(offered, check_patterns=False)
    except (TypeError, ValueError, AttributeError, RecursionError) as error:
        return {}, f"its input_schema can't be read: {error}"
    return schema, "; ".join(faults)


def local_name(server: str, name: str) -> str:
    """`server__name`, with a hash where that would be invalid or ambiguous. No other tool affects it."""
    joined = f"{server}__{name}"
    if NAME.fullmatch(joined) and joined.partition("__")[0] == server:
        return joined
    digest = hashlib.sha256(json.dumps([server, name]).encode()).hexdigest()[:8]
    return f"{re.sub(r'[^a-zA-Z0-9_-]', '_', joined)[:55]}_{digest}"
