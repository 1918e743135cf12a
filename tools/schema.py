"""A tool's input: its JSON Schema, derived from a signature, and the checks against it."""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any, get_args, get_type_hints

import docstring_parser
import jsonschema
import pydantic
from pydantic.json_schema import GenerateJsonSchema
from referencing import Registry

from tools.context import ToolContext
from tools.text import shorten


class InvalidInput(ValueError):
    """Claude's input doesn't fit the tool. The message names each argument at fault."""


class Signature:
    """A function's parameters, split into those that Claude fills and those that get the context."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._hints = get_type_hints(function, include_extras=True)
        self._doc = docstring_parser.parse(inspect.getdoc(function) or "")
        parameters = inspect.signature(function).parameters.values()
        self.context_names = [p.name for p in parameters if _is_context(self._hints.get(p.name))]
        self.parameters = [p for p in parameters if p.name not in self.context_names]

    def description(self) -> str:
        parts = [self._doc.description]
        if self._doc.returns and self._doc.returns.description:
            parts.append(f"Returns: {self._doc.returns.description}")
        return "\n\n".join(part.strip() for part in parts if part)

    def input_model(self) -> type[pydantic.BaseModel]:
        described = {param.arg_name: param.description for param in self._doc.params}
        fields: dict[str, Any] = {}
        for number, parameter in enumerate(self.parameters):
            # An alias lets a parameter have a name that pydantic keeps for itself, such as `json`.
            options: dict[str, Any] = {"alias": parameter.name}
            if described.get(parameter.name):
                options["description"] = described[parameter.name]
            hint = Annotated[self._hints.get(parameter.name, Any), pydantic.Field(**options)]  # type: ignore[valid-type]
            default = ... if parameter.default is parameter.empty else parameter.default
            fields[f"field_{number}"] = (hint, default)
        return pydantic.create_model("Input", __config__=pydantic.ConfigDict(extra="forbid"), **fields)


class _WithoutTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def schema_of(model: type[pydantic.BaseModel]) -> dict[str, Any]:
    schema = model.model_json_schema(schema_generator=_WithoutTitles)
    del schema["title"]
    return {"type": "object", **schema}


def schema_faults(schema: object) -> list[str]:
    """Why the API would refuse `schema` as a tool's input_schema."""
    if not isinstance(schema, dict) or schema.get("type") != "object":
        return ['its input_schema must have "type": "object" at the root']
    faults = [
        f'its input_schema may not have "{key}" at the root'
        for key in ("oneOf", "anyOf", "allOf")
        if key in schema
    ]
    try:
        _validator_class(schema).check_schema(schema)
    except jsonschema.SchemaError as error:
        faults.append(f"its input_schema is not valid JSON Schema at {error.json_path}: {error.message}")
    return faults


def validate(schema: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    # An empty registry keeps a `$ref` from being fetched over the network.
    validator = _validator_class(schema)(schema, registry=Registry())
    faults = [_fault(error.absolute_path, error.message) for error in validator.iter_errors(given)]
    if faults:
        raise InvalidInput(shorten("Invalid input. " + "; ".join(faults), 2000))


def convert(model: type[pydantic.BaseModel], given: Mapping[str, Any]) -> dict[str, Any]:
    """Turn JSON values into the annotated types: dates, enums, dataclasses and so on."""
    try:
        parsed = model.model_validate(given)
    except pydantic.ValidationError as error:
        faults = [_fault(fault["loc"], fault["msg"]) for fault in error.errors()]
        raise InvalidInput("Invalid input. " + "; ".join(faults)) from None
    return {field.alias or name: getattr(parsed, name) for name, field in model.model_fields.items()}


def _fault(path: Any, message: str) -> str:
    place = ".".join(map(str, path))
    if len(message) > 300:  # It opens with the whole value and ends with the cause.
        message = f"{message[:100]} … {message[-150:]}"
    return f"{place}: {message}" if place else message


def _validator_class(schema: Mapping[str, Any]) -> Any:
    return jsonschema.validators.validator_for(schema, default=jsonschema.Draft202012Validator)


def _is_context(hint: object) -> bool:
    return hint is ToolContext or ToolContext in get_args(hint)
