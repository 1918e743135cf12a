"""The `@tool` decorator, and the `Tool` that it makes of a function."""

import inspect
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar, overload

import pydantic

from tools.context import ToolContext
from tools.schema import Signature, convert, schema_faults, schema_of, validate

F = TypeVar("F", bound=Callable[..., Any])

NAME = re.compile(r"[a-zA-Z0-9_-]{1,128}")
_ATTRIBUTE = "__tooltrail_tool__"
# What the API takes in a tool's definition. Any other key would fail every request.
_DEFINITION_KEYS = {
    *("name", "description", "input_schema", "type", "strict", "input_examples"),
    *("cache_control", "eager_input_streaming", "defer_loading", "allowed_callers"),
}


class DefinitionError(Exception):
    """A tool can't be offered to Claude. The message names it, and every fault found."""


@dataclass(frozen=True)
class Tool:
    definition: dict[str, Any]  # The API's ToolParam.
    function: Callable[..., Any]
    read_only: bool = False
    needs_approval: bool = False
    timeout: float | None = None  # None stands for the server's default.
    context_names: tuple[str, ...] = ()
    input_model: type[pydantic.BaseModel] | None = None

    @property
    def name(self) -> str:
        return str(self.definition["name"])

    def check(self, given: Mapping[str, Any]) -> None:
        validate(self.definition["input_schema"], given)

    def arguments(self, given: Mapping[str, Any], context: ToolContext) -> dict[str, Any]:
        self.check(given)
        values = convert(self.input_model, given) if self.input_model else given
        return {**values, **dict.fromkeys(self.context_names, context)}


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(
    *,
    read_only: bool = False,
    needs_approval: bool = False,
    timeout: float | None = None,
    schema: Mapping[str, Any] | None = None,
) -> Callable[[F], F]: ...
def tool(
    function: F | None = None,
    /,
    *,
    read_only: bool = False,
    needs_approval: bool = False,
    timeout: float | None = None,
    schema: Mapping[str, Any] | None = None,
) -> F | Callable[[F], F]:
    """Offer a function to Claude. The function itself is returned, so it can still be called.

    Args:
        read_only: The tool changes nothing, so it is safe to run again after a crash.
        needs_approval: Each call waits until the user approves it.
        timeout: Seconds that one call may take. By default, the server's limit (60).
        schema: A hand-written ToolParam, used instead of the signature and docstring.
    """

    def decorate(function: F) -> F:
        definition, signature, model = _describe(function, schema, timeout)
        context_names = tuple(signature.context_names)
        made = Tool(definition, function, read_only, needs_approval, timeout, context_names, model)
        setattr(function, _ATTRIBUTE, made)
        return function

    return decorate if function is None else decorate(function)


def tool_of(value: object) -> Tool | None:
    """The Tool that `@tool` attached to `value`, if any."""
    found = inspect.getattr_static(value, _ATTRIBUTE, None)
    return found if isinstance(found, Tool) else None


def _describe(
    function: Callable[..., Any], schema: Mapping[str, Any] | None, timeout: object
) -> tuple[dict[str, Any], Signature, type[pydantic.BaseModel] | None]:
    name = getattr(function, "__name__", repr(function))
    model = None
    try:
        signature = Signature(function)
        definition: dict[str, Any] = {"name": name, "description": signature.description()}
        if schema is None:
            model = signature.input_model()
            definition["input_schema"] = schema_of(model)
        else:
            definition.update(schema)
        definition = json.loads(json.dumps(definition, ensure_ascii=False, allow_nan=False).encode())
    except (NameError, TypeError, ValueError, pydantic.PydanticUserError) as error:
        cause = str(error).splitlines()[0]
        raise DefinitionError(f'Tool "{name}" can\'t be described to Claude: {cause}') from error
    faults = _definition_faults(definition) or _mismatches(signature, definition["input_schema"])
    faults += _function_faults(function, signature, derived=schema is None)
    if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
        faults.append("its timeout must be a positive number of seconds")
    if faults:
        raise DefinitionError(f'Tool "{name}": {"; ".join(faults)}.')
    return definition, signature, model


def _definition_faults(definition: dict[str, Any]) -> list[str]:
    faults = [f'"{key}" is not a key of a ToolParam' for key in definition if key not in _DEFINITION_KEYS]
    if not (isinstance(definition["name"], str) and NAME.fullmatch(definition["name"])):
        faults.append(f'its name "{definition["name"]}" must be 1 to 128 of a-z, A-Z, 0-9, _ and -')
    if not (isinstance(definition["description"], str) and definition["description"].strip()):
        faults.append("it needs a docstring that tells Claude what it does")
    return faults + schema_faults(definition.get("input_schema"))


def _mismatches(signature: Signature, schema: dict[str, Any]) -> list[str]:
    properties = schema.get("properties", {})
    named = [p for p in signature.parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    faults = [
        f'its schema lacks the parameter "{p.name}"'
        for p in named
        if p.default is p.empty and p.name not in properties
    ]
    if not any(p.kind is p.VAR_KEYWORD for p in signature.parameters):
        names = {p.name for p in signature.parameters}
        faults += [f'it has no parameter for "{key}" in its schema' for key in properties if key not in names]
    return faults


def _function_faults(function: Callable[..., Any], signature: Signature, derived: bool) -> list[str]:
    faults = []
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        faults.append("it must return its result, not yield it")
    for p in signature.parameters:
        if p.kind in (p.POSITIONAL_ONLY, p.VAR_POSITIONAL):
            faults.append(f'"{p.name}" can\'t be passed as a keyword argument')
        elif p.kind is p.VAR_KEYWORD and derived:
            faults.append(f'"**{p.name}" needs a hand-written schema=')
    return faults
