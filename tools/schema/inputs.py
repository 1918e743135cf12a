"""From the input that Claude wrote to the arguments that the tool's own schema describes."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from typing import Any

import jsonschema
from referencing import Registry
from referencing.exceptions import Unresolvable

from tools.json_values import parsed_if_json
from tools.schema.offering import aliases, names_in
from tools.schema.walking import Schema, applying, resolved, subschemas
from tools.text import shorten


def _multiple_of(validator: Any, step: float, value: Any, schema: Schema) -> Iterator[Exception]:
    """Divides the numbers as they were written. In floats, 19.99 is no multiple of 0.01."""
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield jsonschema.ValidationError(f"{value} is not a multiple of {step}")


_Validator: Any = jsonschema.validators.extend(  # type: ignore[no-untyped-call]
    jsonschema.Draft202012Validator, {"multipleOf": _multiple_of}
)
# Python reads some of JavaScript's and Rust's patterns wrongly, and others not at all. Where they are
# left to their owner, so is every keyword that could then refuse valid input.
_NEEDS_PATTERNS = (
    *("pattern", "patternProperties", "additionalProperties", "unevaluatedProperties"),
    *("oneOf", "not", "if", "contains", "unevaluatedItems"),
)
_WithoutPatterns: Any = jsonschema.validators.extend(  # type: ignore[no-untyped-call]
    _Validator, dict.fromkeys(_NEEDS_PATTERNS, lambda *_: ())
)


class InvalidInput(ValueError):
    """Claude's input doesn't fit the tool. The message names each argument at fault."""

    def __init__(self, faults: Iterable[tuple[Iterable[object], str]]) -> None:
        """Each fault is a path into the input, and what is wrong there."""
        super().__init__(shorten("Invalid input. " + "; ".join(_worded(*each) for each in faults), 2000))


def arguments(schema: Schema, given: Mapping[str, Any], check_patterns: bool) -> dict[str, Any]:
    """`given` under the schema's own names. Raises InvalidInput."""
    own_names = {alias: name for name, alias in aliases(schema).items()}
    has_patterns = any("pattern" in each or "patternProperties" in each for each in subschemas(schema))
    kind = _WithoutPatterns if has_patterns and not check_patterns else _Validator
    validator = kind(schema, registry=Registry())  # An empty registry keeps a `$ref` from being fetched.
    for parse_strings in False, True:  # Input that is valid as it stands is never changed.
        restored: dict[str, Any] = rekeyed(schema, given, own_names, parse_strings)
        faults = []
        with contextlib.suppress(Unresolvable):  # Only the tool can know what such a `$ref` means.
            for error in validator.iter_errors(restored):
                faults.append((error.absolute_path, error.message))
        if not faults:
            return restored
    raise InvalidInput(faults)


def rekeyed(root: Schema, given: Any, names: dict[str, str], parse_strings: bool = False) -> Any:
    """A copy with keys changed by `names`, where the schema declares them. A free-form object keeps its own.

    Claude sometimes writes an array, an object or a number as a JSON string. `parse_strings` undoes that.
    """

    def walk(value: Any, described: list[Any]) -> Any:
        if parse_strings and isinstance(value, str) and not _allows_string(root, {"anyOf": described}):
            value = parsed_if_json(value)
        schemas = applying(root, described)
        if isinstance(value, list):
            return [walk(item, _of_item(schemas, index)) for index, item in enumerate(value)]
        if not isinstance(value, Mapping):
            return value
        declared, copy = {name for schema in schemas for name in names_in(schema)}, {}
        for key, item in value.items():
            new = names[key] if key in names and {key, names[key]} & declared else key
            if new in copy:
                raise InvalidInput([([new], "it was given twice, under two names")])
            copy[new] = walk(item, _of_property(schemas, key if key in declared else new))
        return copy

    return walk(given, [root]) if names or parse_strings else dict(given)


def _of_item(schemas: list[Schema], index: int) -> list[Any]:
    found = [[*each.get("prefixItems", [])[index:], each.get("items")][0] for each in schemas]
    return [each for each in found if each is not None]


def _of_property(schemas: list[Schema], name: str) -> list[Any]:
    if declared := [each["properties"][name] for each in schemas if name in each.get("properties", {})]:
        return declared
    others = [other for each in schemas for other in each.get("patternProperties", {}).values()]
    return others + [each["additionalProperties"] for each in schemas if "additionalProperties" in each]


def _allows_string(root: Schema, schema: Any, within: tuple[int, ...] = ()) -> bool:
    if not isinstance(schema, dict) or id(schema) in within:
        return True

    def allows(other: Any) -> bool:
        return _allows_string(root, other, (*within, id(schema)))

    choices = [schema["const"]] if "const" in schema else schema.get("enum", [""])
    return (
        "string" in schema.get("type", "string")
        and any(isinstance(choice, str) for choice in choices)
        and all(map(allows, [*schema.get("allOf", []), resolved(root, schema.get("$ref"))]))
        and all(any(map(allows, schema[keyword])) for keyword in ("anyOf", "oneOf") if schema.get(keyword))
    )


def _worded(path: Iterable[object], message: str) -> str:
    place = ".".join(map(str, path))
    if len(message) > 300:  # It opens with the whole value and ends with the cause.
        message = f"{message[:100]} … {message[-150:]}"
    return f"{place}: {message}" if place else message
