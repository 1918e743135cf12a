"""The fields of an MCP server's question, and the values that a user's answer gives them."""

import contextlib
from dataclasses import dataclass
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker

from tools.json_values import as_list, as_object, objects_in, parsed_if_json
from tools.schema.inputs import Fault, InvalidInput

_CHECKED = ("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems", "format")
_TYPES = ("string", "number", "integer", "boolean", "array")
_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}


@dataclass(frozen=True)
class FormField:
    name: str
    schema: dict[str, Any]
    is_required: bool

    @property
    def label(self) -> str:
        return str(self.schema.get("title") or self.name)

    @property
    def type(self) -> str:
        """Python's servers write an optional field as `anyOf` its type and null."""
        kinds = (each.get("type") for each in [self.schema, *objects_in(self.schema.get("anyOf"))])
        return next((kind for kind in kinds if kind in _TYPES), "string")

    @property
    def options(self) -> list[tuple[Any, str]]:
        """Each value that may be chosen, with its label."""
        if self.type == "array":
            schema = as_object(self.schema.get("items"))
        else:
            schema = self.schema
        values = as_list(schema.get("enum"))
        names = as_list(schema.get("enumNames"))
        if len(names) != len(values):
            names = values
        titled = [each for each in objects_in(schema.get("oneOf") or schema.get("anyOf")) if "const" in each]
        options = [(value, str(name)) for value, name in zip(values, names, strict=True)]
        return options + [(each["const"], str(each.get("title", each["const"]))) for each in titled]

    def value(self, given: Any) -> Any:
        """`given` is the value itself, or the text that was typed for it. Raises InvalidInput."""
        if self.type == "array":
            if not isinstance(given, list):
                given = [given]
            given = [self._one(each) for each in given]
        else:
            given = self._one(given)
        rules = {"type": self.type} | {key: self.schema[key] for key in _CHECKED if key in self.schema}
        with contextlib.suppress(TypeError):  # A malformed rule is left to its server.
            for fault in Draft202012Validator(rules, format_checker=FormatChecker()).iter_errors(given):
                raise InvalidInput(
                    [Fault([self.label], fault.message, str(fault.validator), fault.validator_value)]
                )
        return given

    def _one(self, given: Any) -> Any:
        if options := self.options:
            found = [value for value, _ in options if str(value) == str(given)]
            found += [value for value, label in options if label == given]
            if not found:
                labels = [label for _, label in options]
                raise InvalidInput([Fault([self.label], f"choose from {', '.join(labels)}", "enum", labels)])
            return found[0]
        if isinstance(given, str) and self.type == "boolean":
            return _BOOLEANS.get(given.strip().lower(), given)
        if isinstance(given, str) and self.type in ("number", "integer"):
            return parsed_if_json(given)
        return given


def fields_of(question: dict[str, Any]) -> list[FormField]:
    schema = as_object(question.get("requestedSchema"))
    return [
        FormField(name, as_object(each), name in as_list(schema.get("required")))
        for name, each in as_object(schema.get("properties")).items()
    ]


def content(question: dict[str, Any], text: str) -> dict[str, Any]:
    """`text` is a JSON object of fields, or the value of the only one. A blank field gets its default."""
    fields = fields_of(question)
    given = parsed_if_json(text)
    if len(fields) == 1 and not (isinstance(given, dict) and given.keys() <= {fields[0].name}):
        given = {fields[0].name: text}
    if fields and not isinstance(given, dict):
        names = [each.name for each in fields]
        raise InvalidInput([Fault([], f"answer with a JSON object of {', '.join(names)}", "required", names)])
    values = {}
    for field in fields:
        if given.get(field.name) not in (None, ""):
            values[field.name] = field.value(given[field.name])
        elif field.schema.get("default") is not None:
            values[field.name] = field.schema["default"]
        elif field.is_required:
            raise InvalidInput([Fault([], f"{field.label} is required", "required", [field.name])])
    return values
