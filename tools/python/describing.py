"""Making a Tool of a marked function, or saying all that is wrong with it."""

import inspect
import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import pydantic

from tools.context import ToolContext
from tools.definition import NAME, DefinitionError, Tool, as_offered
from tools.json_values import strictly_encoded
from tools.python import rules
from tools.python.marking import Mark, mark_of
from tools.python.signature import Signature, schema_of
from tools.schema import drafts
from tools.schema.inputs import InvalidInput
from tools.schema.walking import applying

# What the API takes in a tool's definition. Any other key would fail every request.
_DEFINITION_KEYS = {
    *("name", "description", "input_schema", "type", "strict", "input_examples"),
    *("cache_control", "eager_input_streaming", "defer_loading", "allowed_callers"),
}


def describe(name: str, function: Callable[..., Any], mark: Mark) -> Tool:
    """`function` is what a call runs: the marked function, with every decorator above it."""
    if faults := _option_faults(mark):
        raise DefinitionError(f'Tool "{name}": {"; ".join(faults)}.')
    model = None
    try:
        # A decorator without functools.wraps says nothing of what it wraps.
        signature = Signature(function if mark_of(function) else mark.function)
        description = signature.description(with_parameters=mark.schema is not None)
        definition: dict[str, Any] = {"name": name, "description": description}
        if mark.schema is None:
            model = signature.input_model()
            definition["input_schema"] = schema_of(model)
        else:
            definition |= as_tool_param(mark.schema)
        definition = json.loads(strictly_encoded(definition))
        definition["input_schema"] = drafts.as_2020_12(definition.get("input_schema"))
        faults = _definition_faults(definition, mark) or _mismatches(signature, definition["input_schema"])
        faults += _function_faults(signature, mark)
        if not faults:
            as_offered(definition)  # Whatever it raises, it must raise now and not in a request.
    except (NameError, TypeError, ValueError, AttributeError, pydantic.PydanticUserError) as error:
        cause = str(error).splitlines()[0]
        raise DefinitionError(f'Tool "{name}" can\'t be described to Claude: {cause}') from error
    if faults:
        raise DefinitionError(f'Tool "{name}": {"; ".join(faults)}.')

    def values_of(arguments: dict[str, Any], context: ToolContext) -> dict[str, Any]:
        if model:
            values = _converted(model, arguments)
        else:
            values = _unless_bound(signature.bound_names, arguments)
        return values | dict.fromkeys(signature.context_names, context)

    described = Tool(
        definition,
        lambda arguments, context: function(**values_of(arguments, context)),
        is_blocking=not inspect.iscoroutinefunction(function),
        read_only=mark.read_only,
        needs_approval=mark.needs_approval is True,
        background=mark.background,
        timeout=mark.timeout and float(mark.timeout),
        secrets=tuple(dict.fromkeys(map(str.__str__, mark.secrets))),  # Plain, if they are an enum's.
        permission=mark.permission and str.__str__(mark.permission),
        takes_context=bool(signature.context_names),
        checks_patterns=model is None,
        origin=signature.namespace.get("__file__", ""),
    )
    if callable(mark.needs_approval):
        return replace(described, rule=rules.as_tool(mark.needs_approval, described, signature, values_of))
    return described


def as_tool_param(schema: Mapping[str, Any]) -> dict[str, Any]:
    """A hand-written definition. Bedrock's lessons write it as a Converse `toolSpec`."""
    fields = dict(schema.get("toolSpec", schema))
    wrapped = fields.pop("inputSchema", None)
    if isinstance(wrapped, Mapping):
        fields["input_schema"] = wrapped.get("json", wrapped)
    return fields


def _converted(model: type[pydantic.BaseModel], given: dict[str, Any]) -> dict[str, Any]:
    """Turn JSON values into the annotated types: dates, enums, dataclasses and so on."""
    try:
        parsed = model.model_validate(given)
    except pydantic.ValidationError as error:
        raise InvalidInput((fault["loc"], fault["msg"]) for fault in error.errors()) from None
    return {field.alias or name: getattr(parsed, name) for name, field in model.model_fields.items()}


def _unless_bound(bound_names: set[str], given: dict[str, Any]) -> dict[str, Any]:
    """A hand-written schema may allow any key, and a partial would let it replace a bound value."""
    if bound := sorted(bound_names & set(given)):
        raise InvalidInput(([name], "there is no such argument") for name in bound)
    return given


def _option_faults(mark: Mark) -> list[str]:
    """A string would count as true, whatever its author meant by it."""
    faults = []
    if not (isinstance(mark.needs_approval, bool) or callable(mark.needs_approval)):
        kind = type(mark.needs_approval).__name__
        faults.append(f"needs_approval must be True, False or a function, but its type is {kind}")
    for option in "read_only", "background":
        value = getattr(mark, option)
        if not isinstance(value, bool):
            faults.append(f"{option} must be True or False, but its type is {type(value).__name__}")
    is_number = isinstance(mark.timeout, int | float) and not isinstance(mark.timeout, bool)
    if mark.timeout is not None and not (is_number and mark.timeout > 0):
        faults.append("its timeout must be a positive number of seconds")
    if not isinstance(mark.schema, Mapping | None):
        faults.append("its schema must be a ToolParam: a dict with an input_schema")
    names = mark.secrets if isinstance(mark.secrets, list | tuple) else [None]
    if not all(isinstance(name, str) and NAME.fullmatch(name) for name in names):
        faults.append('its secrets must be a list of names, such as ["CRM_TOKEN"]')
    if mark.permission is not None and not (isinstance(mark.permission, str) and "." in mark.permission):
        faults.append('its permission must name an app and a codename, such as "shop.change_order"')
    return faults


def _definition_faults(definition: dict[str, Any], mark: Mark) -> list[str]:
    faults = [f'"{key}" is not a key of a ToolParam' for key in definition if key not in _DEFINITION_KEYS]
    if not (isinstance(definition["name"], str) and NAME.fullmatch(definition["name"])):
        faults.append(f'its name "{definition["name"]}" must be 1 to 128 of a-z, A-Z, 0-9, _ and -')
    if not (isinstance(definition["description"], str) and definition["description"].strip()):
        faults.append("it needs a docstring that tells Claude what it does")
    if definition.get("allowed_callers") not in (None, ["direct"]):
        faults.append('remove "allowed_callers", since Tooltrail can\'t answer calls from code execution')
    return faults + drafts.faults(definition["input_schema"], check_patterns=mark.schema is not None)


def _mismatches(signature: Signature, schema: dict[str, Any]) -> list[str]:
    properties = [name for each in applying(schema, [schema]) for name in each.get("properties", {})]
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


def _function_faults(signature: Signature, mark: Mark) -> list[str]:
    faults = []
    if inspect.isgeneratorfunction(mark.function) or inspect.isasyncgenfunction(mark.function):
        faults.append("it must return its result, not yield it")
    for p in signature.parameters:
        if p.name in ("self", "cls") and "." in getattr(signature.innermost, "__qualname__", ""):
            faults.append(f"{signature.innermost.__qualname__} is a method, and needs an instance")
        elif p.kind in (p.POSITIONAL_ONLY, p.VAR_POSITIONAL):
            faults.append(f'"{p.name}" can\'t be passed as a keyword argument')
        elif p.kind is p.VAR_KEYWORD and mark.schema is None:
            faults.append(f'"**{p.name}" needs a hand-written schema=')
    if mark.secrets and not signature.context_names:
        faults.append("it needs a ToolContext parameter to read its secrets")
    return faults
