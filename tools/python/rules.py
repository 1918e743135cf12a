"""A tool's approval rule. It runs as a read-only tool of its own, with the same input."""

import inspect
from collections.abc import Awaitable, Callable
from typing import Any

from tools.approvals import RULE_SECONDS, ruled
from tools.context import ToolContext
from tools.definition import DefinitionError, Tool
from tools.python.signature import Signature
from tools.results import Outcome

Values = Callable[[dict[str, Any], ToolContext], dict[str, Any]]


def as_tool(rule: Callable[..., Any], tool: Tool, signature: Signature, values_of: Values) -> Tool:
    """`values_of` gives what the tool's own function would be called with."""
    own = Signature(rule)
    known = {each.name for each in signature.parameters} | {*signature.context_names}
    known |= set(tool.definition["input_schema"].get("properties", {}))  # Those of a `schema=`.
    context_names = [*own.context_names]
    wanted = []
    takes_all = False
    for each in own.parameters:
        is_named = each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
        if each.kind is each.VAR_KEYWORD:
            takes_all = True
        elif is_named and each.name in known:
            wanted.append(each.name)
        elif is_named and each.name == "context":  # A lambda has no annotations.
            context_names.append(each.name)
        else:  # Its default would stand in for every call's value, and let them all run.
            raise DefinitionError(
                f'Tool "{tool.name}": its rule takes "{each.name}", which the tool doesn\'t.'
            )
    defaults = {each.name: each.default for each in signature.parameters if each.default is not each.empty}

    def judge(arguments: dict[str, Any], context: ToolContext) -> Outcome | Awaitable[Outcome]:
        values = defaults | values_of(arguments, context)
        if not takes_all:
            values = {name: values[name] for name in wanted if name in values}
        answer = rule(**values | dict.fromkeys(context_names, context))
        return _awaited(answer) if inspect.isawaitable(answer) else ruled(answer)

    return Tool(
        tool.definition,
        judge,
        is_blocking=True,
        read_only=True,
        timeout=RULE_SECONDS,
        takes_context=tool.takes_context or bool(context_names),
        checks_patterns=tool.checks_patterns,
        origin=f"{tool.origin}#rule",
    )


async def _awaited(answer: Awaitable[object]) -> Outcome:
    return ruled(await answer)
