"""A tool, whether it is a Python function or an MCP server's."""

import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from tools.context import ToolContext
from tools.schema import inputs, offering

NAME = re.compile(r"[a-zA-Z0-9_-]{1,128}")
BACKGROUND_TIMEOUT = 3600
# These concern the whole request, which they could fail: it may hold only four cache markers, and a
# deferred tool needs a search tool. Without them Claude gets the same tool.
_NOT_OFFERED = ("cache_control", "defer_loading")


class DefinitionError(Exception):
    """A tool can't be offered to Claude. The message names it, and every fault found."""


@dataclass(frozen=True)
class Tool:
    definition: dict[str, Any]  # A ToolParam. Its schema is in draft 2020-12, under the tool's own names.
    function: Callable[[dict[str, Any], ToolContext], Any]  # It may return an awaitable.
    is_blocking: bool
    is_remote: bool = False  # Its function is our own, and talks to an MCP server on the server's loop.
    read_only: bool = False
    needs_approval: bool = False
    rule: "Tool | None" = None  # It is run before each call, and says who must approve.
    trusts_its_user: bool = False  # An admin has allowed it, so its rule can ask only somebody else.
    approving_group: str = ""  # An admin has given every call to this group.
    background: bool = False
    asks_user: bool = False  # Nothing runs: the user's answer is the result.
    delegates: bool = False  # Nothing runs here either: a sub-agent's answer is the result.
    timeout: float | None = None  # None stands for the default.
    checks_patterns: bool = False  # Otherwise pydantic or the MCP server does, in the dialect they are in.
    secrets: tuple[str, ...] = ()
    load_secrets: Callable[[Any], Awaitable[Mapping[str, str]]] | None = None  # Gives those of a user.
    permission: str | None = None  # What its user must have, in Django's terms.
    takes_context: bool = False
    origin: str = ""  # The file that defines it.

    @property
    def name(self) -> str:
        return str(self.definition["name"])

    @property
    def address(self) -> tuple[str, str]:
        """It tells the demo's tool from an author's that has its name."""
        return self.origin, self.name

    @property
    def may_start_early(self) -> bool:
        """Before Claude has finished the response, which may still fail and be thrown away."""
        return self.read_only and not (self.needs_approval or self.may_ask_others or self.delegates)

    @property
    def may_ask_others(self) -> bool:
        return bool(self.rule or self.approving_group)

    def seconds_allowed(self, default: float) -> float:
        if self.timeout:
            return self.timeout
        if self.background:
            return max(BACKGROUND_TIMEOUT, default)
        return default

    def arguments(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Claude's input under the tool's own names. It runs none of the tool's code. Raises InvalidInput."""
        return inputs.arguments(self.definition["input_schema"], given, self.checks_patterns, self.is_remote)

    def call(self, given: Mapping[str, Any], context: ToolContext) -> Any:
        return self.function(self.arguments(given), context)

    def without_function(self) -> "Tool":
        """As the server knows a Python tool, whose module only the tool process imports."""
        return replace(self, function=_elsewhere, rule=self.rule and self.rule.without_function())


def _elsewhere(arguments: dict[str, Any], context: ToolContext) -> None:
    raise RuntimeError("This tool's function is in the tool process.")


def as_offered(definition: dict[str, Any]) -> dict[str, Any]:
    """A tool's definition as a request holds it."""
    offered = {key: value for key, value in definition.items() if key not in _NOT_OFFERED}
    if schema := definition.get("input_schema"):
        offered["input_schema"] = offering.offered(schema)
        if examples := definition.get("input_examples"):
            offered["input_examples"] = [
                inputs.rekeyed(schema, e, offering.aliases(schema)) for e in examples
            ]
    return offered
