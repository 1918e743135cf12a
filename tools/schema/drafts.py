"""Saying in draft 2020-12 what a schema of any draft means. The API takes no other."""

import re
from typing import Any

import jsonschema

from tools.schema.walking import Schema, resolved, rewritten

_TYPE_SPELLINGS = {
    **{"str": "string", "int": "integer", "float": "number"},
    **{"bool": "boolean", "list": "array", "dict": "object"},
}
_DEFINITION = re.compile(r"#(/(\$defs|definitions)/[^/]+)?")


def as_2020_12(schema: Any) -> Any:
    """Goes by what the schema holds, since many declare one draft and use another."""
    if not isinstance(schema, dict):
        return schema
    return {"type": "object", **rewritten(_with_plain_references(schema), _modernized)}


def faults(schema: Any, check_patterns: bool) -> list[str]:
    """Why a converted schema still can't be a tool's. Patterns are checked as Python's."""
    if not isinstance(schema, dict) or schema.get("type") != "object":
        return ['its input_schema must have "type": "object" at the root']
    formats = jsonschema.FormatChecker(["regex"] if check_patterns else [])
    try:
        jsonschema.Draft202012Validator.check_schema(schema, format_checker=formats)
    except jsonschema.SchemaError as error:
        return [f"its input_schema is not valid JSON Schema at {error.json_path}: {error.message}"]
    return []


def _with_plain_references(root: Schema) -> Schema:
    """Copy what `#/properties/span/items/0` points to into `$defs`: converting and renaming would move it."""
    taken = root.get("$defs") or {}
    names: dict[str, str] = {}
    copies: Schema = {}

    def redirected(schema: Schema) -> Schema:
        reference = schema.get("$ref")
        if not isinstance(reference, str) or not reference.startswith("#/"):
            return schema
        target = resolved(root, reference)
        if _DEFINITION.fullmatch(reference) or target is None:
            return schema
        if reference not in names:
            name = f"shared{len(names) + 1}"
            while name in taken:
                name += "_"
            names[reference] = name
            copies[name] = rewritten(target, redirected)
        return {**schema, "$ref": f"#/$defs/{names[reference]}"}

    plain: Schema = rewritten(root, redirected)
    if copies:
        return {**plain, "$defs": {**(plain.get("$defs") or {}), **copies}}
    return plain


def _modernized(schema: Schema) -> Schema:
    # Go and Java servers write null for a keyword that they don't use.
    schema = {key: value for key, value in schema.items() if value is not None or key in ("const", "default")}
    schema.pop("$schema", None)
    for step in _identifiers, _types, _bounds, _tuples, _properties, _dependencies:
        step(schema)
    if not isinstance(schema.get("examples", []), list):
        schema["examples"] = [schema["examples"]]
    return schema


def _identifiers(schema: Schema) -> None:
    for keyword in "id", "$id":
        name = schema.get(keyword)
        if isinstance(name, str) and "#" in name.removesuffix("#"):
            del schema[keyword]
            if re.fullmatch(r"#[A-Za-z_][-A-Za-z0-9._]*", name):
                schema["$anchor"] = name[1:]


def _types(schema: Schema) -> None:
    declared = schema.get("type")
    types = [declared] if isinstance(declared, str) else declared
    if not (isinstance(types, list) and all(isinstance(each, str) for each in types)):
        return
    if schema.pop("nullable", None) is True:  # OpenAPI's.
        types = [*types, "null"]
        if isinstance(schema.get("enum"), list) and None not in schema["enum"]:
            schema["enum"] = [*schema["enum"], None]
    types = list(dict.fromkeys(_TYPE_SPELLINGS.get(each.lower(), each.lower()) for each in types))
    schema["type"] = types[0] if len(types) == 1 else types
    if "any" in types:
        del schema["type"]


def _bounds(schema: Schema) -> None:
    """In draft-04, `exclusiveMinimum` only says whether `minimum` is."""
    for bound, exclusive in ("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum"):
        if isinstance(schema.get(exclusive), bool):
            is_exclusive = schema.pop(exclusive)
            if is_exclusive and bound in schema:
                schema[exclusive] = schema.pop(bound)


def _tuples(schema: Schema) -> None:
    rest = schema.pop("additionalItems", None)
    if isinstance(schema.get("items"), list):
        if first := schema.pop("items"):
            schema["prefixItems"] = first
        if rest is not None:
            schema["items"] = rest


def _properties(schema: Schema) -> None:
    if schema.get("properties") == []:  # PHP's empty object.
        schema["properties"] = {}
    if isinstance(schema.get("required"), bool):  # Draft-03's. The parent has listed it.
        del schema["required"]
    required = schema.get("required", [])
    properties = schema.get("properties")
    if isinstance(required, list) and isinstance(properties, dict):
        marked = [k for k, v in properties.items() if isinstance(v, dict) and v.get("required") is True]
        if names := [*required, *marked]:
            schema["required"] = [name for index, name in enumerate(names) if name not in names[:index]]


def _dependencies(schema: Schema) -> None:
    if isinstance(schema.get("dependencies"), dict):
        for name, needs in schema.pop("dependencies").items():
            keyword = "dependentRequired" if isinstance(needs, list) else "dependentSchemas"
            schema[keyword] = {**schema.get(keyword, {}), name: needs}
