"""From the input that Claude wrote to the arguments that the tool's own schema describes."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any, Literal, NamedTuple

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


class Fault(NamedTuple):
    path: Sequence[object]  # Into the input.
    message: str
    keyword: str = ""  # The rule of JSON Schema that it breaks, and that rule's value.
    expected: Any = None


class InvalidInput(ValueError):
    """Claude's input doesn't fit the tool. The message names each argument at fault."""

    def __init__(self, faults: Iterable[Fault | tuple[Sequence[object], str]]) -> None:
        self.faults = [Fault(*each) for each in faults]
        worded = "; ".join(_worded(each.path, each.message) for each in self.faults)
        super().__init__(shorten(f"Invalid input. {worded}", 2000))


def arguments(
    schema: Schema, given: Mapping[str, Any], check_patterns: bool, is_remote: bool = False
) -> dict[str, Any]:
    """`given` under the schema's own names. Raises InvalidInput."""
    own_names = {alias: name for name, alias in aliases(schema).items()}
    has_patterns = any("pattern" in each or "patternProperties" in each for each in subschemas(schema))
    kind = _WithoutPatterns if has_patterns and not check_patterns else _Validator
    validator = kind(schema, registry=Registry())  # An empty registry keeps a `$ref` from being fetched.
    for repair in False, True:  # Input that is valid as it stands is never changed.
        restored: dict[str, Any] = rekeyed(schema, given, own_names, repair, is_remote)
        faults = []
        with contextlib.suppress(Unresolvable):  # Only the tool can know what such a `$ref` means.
            for error in validator.iter_errors(restored):
                faults.append(
                    Fault(error.absolute_path, error.message, error.validator, error.validator_value)
                )
        if not faults:
            return restored
    raise InvalidInput(faults)


def rekeyed(
    root: Schema, given: Any, names: dict[str, str], repair: bool = False, is_remote: bool = False
) -> Any:
    """A copy with keys changed by `names`, where the schema declares them. A free-form object keeps its own.

    Claude sometimes writes an array, an object or a number as a JSON string, and null to mean the default.
    `repair` undoes both, where the schema allows no string or no null.
    """

    def walk(value: Any, described: list[Any]) -> Any:
        if repair and isinstance(value, str) and not _allows(root, {"anyOf": described}, "string"):
            value = parsed_if_json(value)
        schemas = applying(root, described)
        if isinstance(value, list):
            return [walk(item, _of_item(schemas, index)) for index, item in enumerate(value)]
        if not isinstance(value, Mapping):
            return value
        declared = {name for schema in schemas for name in names_in(schema)}
        copy = {}
        for key, item in value.items():
            new = names[key] if key in names and {key, names[key]} & declared else key
            if new in copy:
                raise InvalidInput([([new], "it was given twice, under two names")])
            own = key if key in declared else new
            if repair and item is None and _null_means_default(root, schemas, own, is_remote):
                continue
            copy[new] = walk(item, _of_property(schemas, own))
        return copy

    return walk(given, [root]) if names or repair else dict(given)


def _of_item(schemas: list[Schema], index: int) -> list[Any]:
    found = []
    for schema in schemas:
        prefix = schema.get("prefixItems", [])
        found.append(prefix[index] if index < len(prefix) else schema.get("items"))
    return [each for each in found if each is not None]


def _of_property(schemas: list[Schema], name: str) -> list[Any]:
    if declared := [each["properties"][name] for each in schemas if name in each.get("properties", {})]:
        return declared
    others = [other for each in schemas for other in each.get("patternProperties", {}).values()]
    return others + [each["additionalProperties"] for each in schemas if "additionalProperties" in each]


def _null_means_default(root: Schema, schemas: list[Schema], name: str, is_remote: bool) -> bool:
    described = [each["properties"][name] for each in schemas if name in each.get("properties", {})]
    if not described or _allows(root, {"anyOf": described}, "null"):
        return False
    if any(name in each.get("required", ()) for each in schemas):
        return False
    # A function keeps its defaults in its signature. At an MCP server with none stated, Claude may have
    # meant "clear this field", and must learn that it can't.
    return not is_remote or any("default" in each for each in applying(root, described))


def _allows(root: Schema, schema: Any, kind: Literal["string", "null"], within: tuple[int, ...] = ()) -> bool:
    if not isinstance(schema, dict) or id(schema) in within:
        return True

    def allows(other: Any) -> bool:
        return _allows(root, other, kind, (*within, id(schema)))

    example = {"string": "", "null": None}[kind]
    choices = [schema["const"]] if "const" in schema else schema.get("enum", [example])
    return (
        kind in schema.get("type", kind)
        and any(isinstance(choice, type(example)) for choice in choices)
        and all(map(allows, [*schema.get("allOf", []), resolved(root, schema.get("$ref"))]))
        and all(any(map(allows, schema[keyword])) for keyword in ("anyOf", "oneOf") if schema.get(keyword))
    )


def _worded(path: Iterable[object], message: str) -> str:
    place = ".".join(map(str, path))
    if len(message) > 300:  # It opens with the whole value and ends with the cause.
        message = f"{message[:100]} … {message[-150:]}"
    return f"{place}: {message}" if place else message
