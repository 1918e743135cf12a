"""A 2020-12 schema as Claude is shown it. Input is still checked against the tool's own."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import chain
from typing import Any

from tools.schema.walking import COMBINATORS, Schema, resolved, rewritten, subschemas

_PROPERTY = re.compile(r"[a-zA-Z0-9_.-]{1,64}")


def offered(schema: Schema) -> Schema:
    names = aliases(schema)
    flat = _flattened(schema, schema, names)
    return rewritten(flat, lambda each: _renamed(each, names)) if names else flat


def aliases(schema: Schema) -> dict[str, str]:
    """For each property name that the API would refuse, such as `$limit`, one that it takes."""
    own = dict.fromkeys(name for each in subschemas(schema) for name in names_in(each))
    taken = set(own)
    found = {}
    for name in own:
        if not _PROPERTY.fullmatch(name):
            letters = unicodedata.normalize("NFKD", name.replace("đ", "d").replace("Đ", "D"))
            letters = "".join(letter for letter in letters if not unicodedata.combining(letter))
            alias = stem = re.sub(r"[^a-zA-Z0-9_.-]+", "_", letters).strip("_")[:56] or "field"
            number = 1
            while alias in taken:
                number += 1
                alias = f"{stem}_{number}"
            taken.add(alias)
            found[name] = alias
    return found


def names_in(schema: Schema) -> Iterator[str]:
    """The property names that this one schema mentions."""
    for keyword in "properties", "required", "dependentRequired", "dependentSchemas":
        yield from schema.get(keyword, ())
    for needed in schema.get("dependentRequired", {}).values():
        yield from needed


def _renamed(schema: Schema, names: dict[str, str]) -> Schema:
    def each_of(own: list[str]) -> list[str]:
        return [names.get(name, name) for name in own]

    def titled(name: str, described: Any) -> Any:  # Descriptions and errors use the name of its own.
        return {"title": name, **described} if name in names and isinstance(described, dict) else described

    if "required" in schema:
        schema["required"] = each_of(schema["required"])
    if "properties" in schema:
        schema["properties"] = {name: titled(name, each) for name, each in schema["properties"].items()}
    if "dependentRequired" in schema:
        needs = schema["dependentRequired"]
        schema["dependentRequired"] = {name: each_of(needed) for name, needed in needs.items()}
    for keyword in "properties", "dependentRequired", "dependentSchemas":
        if keyword in schema:
            schema[keyword] = {names.get(name, name): value for name, value in schema[keyword].items()}
    return schema


def _flattened(root: Schema, schema: Any, names: dict[str, str], within: tuple[int, ...] = ()) -> Schema:
    """The API refuses alternatives at the root, so offer the properties of them all."""
    if not isinstance(schema, dict) or id(schema) in within:
        return {}
    flat = dict(schema)
    groups = [(keyword, flat.pop(keyword)) for keyword in COMBINATORS if keyword in flat]
    if target := resolved(root, flat.get("$ref")):
        del flat["$ref"]
        groups.append(("allOf", [target]))
    for keyword, group in groups:
        branches = [_flattened(root, branch, names, (*within, id(schema))) for branch in group]
        combined = _properties_of(branches, "allOf" if keyword == "allOf" else "anyOf")
        flat["properties"] = _properties_of([flat, {"properties": combined}], "allOf")
        required = [branch.get("required", []) for branch in branches]
        notes = [flat.get("description"), *(branch.get("description") for branch in branches)]
        if keyword == "allOf":
            flat["required"] = list(dict.fromkeys(chain(flat.get("required", []), *required)))
        elif any(required):
            choices = [", ".join(names.get(name, name) for name in each) or "nothing" for each in required]
            notes.append(f"Give {' or '.join(choices)}.")
        if any(notes):
            flat["description"] = " ".join(filter(None, notes))
    return flat


def _properties_of(schemas: list[Schema], joined_by: str) -> Schema:
    variants: dict[str, list[Any]] = {}
    for schema in schemas:
        for name, described in schema.get("properties", {}).items():
            if described not in variants.setdefault(name, []):
                variants[name].append(described)
    return {name: each[0] if len(each) == 1 else {joined_by: each} for name, each in variants.items()}
