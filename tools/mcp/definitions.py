"""An MCP server's tool as a definition that the Messages API accepts."""

import hashlib
import json
import re
from dataclasses import dataclass
from typing import Any

from tools.definition import NAME
from tools.schema import schema_faults
from tools.text import clean


@dataclass(frozen=True)
class RemoteTool:
    remote_name: str
    definition: dict[str, Any]
    problem: str  # Why it can't be offered, if it can't.


def describe(server: str, name: str, description: str | None, schema: dict[str, Any]) -> RemoteTool:
    definition: dict[str, Any] = {"name": local_name(server, name), "description": clean(description or name)}
    try:
        flat = json.loads(clean(json.dumps(_flattened(schema), ensure_ascii=False, allow_nan=False)))
        faults = schema_faults(flat)
    except (TypeError, ValueError, AttributeError, RecursionError) as error:
        flat, faults = {}, [f"its input_schema can't be read: {error}"]
    return RemoteTool(clean(name), {**definition, "input_schema": flat}, "; ".join(faults))


def local_name(server: str, name: str) -> str:
    """`server__name`, with a hash where that would be invalid or ambiguous. No other tool affects it."""
    joined = f"{server}__{name}"
    if NAME.fullmatch(joined) and joined.partition("__")[0] == server:
        return joined
    digest = hashlib.sha256(json.dumps([server, name]).encode()).hexdigest()[:8]
    return f"{re.sub(r'[^a-zA-Z0-9_-]', '_', joined)[:55]}_{digest}"


def _flattened(schema: dict[str, Any]) -> dict[str, Any]:
    """The API refuses alternatives at the root, so offer all their properties. The server checks the rest."""
    flat: dict[str, Any] = {"type": "object", **schema}
    for key in ("allOf", "anyOf", "oneOf"):
        branches = [_resolved(schema, branch) for branch in flat.pop(key, [])]
        if not branches:
            continue
        variants: dict[str, list[Any]] = {}
        for branch in branches:
            for name, each in branch.get("properties", {}).items():
                if each not in variants.setdefault(name, []):
                    variants[name].append(each)
        joined = {
            name: each[0] if len(each) == 1 else {key.replace("one", "any"): each}
            for name, each in variants.items()
        }
        flat["properties"] = {**joined, **flat.get("properties", {})}
        required = [branch.get("required", []) for branch in branches]
        if key == "allOf":
            flat["required"] = list(
                dict.fromkeys(n for names in [flat.get("required", []), *required] for n in names)
            )
        elif any(required):
            choices = " or ".join(", ".join(names) or "nothing" for names in required)
            flat["description"] = f"{flat.get('description', '')} Give {choices}.".strip()
    return flat


def _resolved(schema: dict[str, Any], branch: dict[str, Any]) -> dict[str, Any]:
    found = re.fullmatch(r"#/(\$defs|definitions)/(.+)", branch.get("$ref", ""))
    return dict(schema.get(found[1], {}).get(found[2], {})) if found else branch
