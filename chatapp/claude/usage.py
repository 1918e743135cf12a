"""What a model call used, and what that cost by the operator's price or genai-prices' bundled list."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

import genai_prices

from chatapp.claude.blocks import Json, to_json
from chatapp.claude.prices import Price
from chatapp.claude.server_results import encoded_pdf
from chatapp.claude.stream import Response
from tools.json_values import as_object, objects_in

US_ONLY_FACTOR = Decimal("1.1")
CONTEXT = "context_tokens"  # Where the details of a model call keep `context_after`.
_CHARACTERS_PER_RESULT_TOKEN = 3


@dataclass(frozen=True)
class Usage:
    input_tokens: int  # The whole prompt. The API's own field leaves out what was cached.
    cached_tokens: int
    output_tokens: int
    cost: Decimal | None  # In US dollars. None if it isn't known.


def measure(reported: Json, model: str, at: datetime, provider: str, prices: Mapping[str, Price]) -> Usage:
    """A response that compacted or asked an advisor lists its iterations, and the bill is their sum."""
    first, *rest = objects_in(reported.get("iterations")) or [reported]
    first = {**first, "server_tool_use": reported.get("server_tool_use")}  # Given only for the whole.
    parts = []
    for each in first, *rest:
        named = str(each.get("model") or model)
        parts.append(_priced(each, named, at, provider, prices.get(named) or prices.get(model)))
    costs = [part.cost for part in parts if part.cost is not None]
    cost = None
    if reported and len(costs) == len(parts):
        cost = sum(costs, Decimal(0))
        if reported.get("inference_geo") == "us":
            cost *= US_ONLY_FACTOR
    return Usage(
        sum(part.input_tokens for part in parts),
        sum(part.cached_tokens for part in parts),
        sum(part.output_tokens for part in parts),
        cost,
    )


def is_free(response: Response) -> bool:
    """A refusal before any output is billed only in a few categories."""
    category = as_object(response.details.get("stop_details")).get("category")
    is_billed = category in ("bio", "frontier_llm", "reasoning_extraction")
    return response.stop_reason == "refusal" and not response.blocks and not is_billed


def context_after(response: Response) -> int | None:
    """The tokens in Claude's context at its end. None if its usage says that, as it usually does.

    After each server call Claude is called again, and the usage is the sum of all those prompts.
    """
    if iterations := objects_in(response.usage.get("iterations")):
        return _prompt(iterations[-1]) + _count(iterations[-1], "output_tokens")
    results = [block.fields for block in response.blocks if "tool_use_id" in block.fields]
    if not results:
        return None
    first = _prompt(response.first_usage)
    prompt = first + len(to_json(results)) // _CHARACTERS_PER_RESULT_TOKEN
    # A PDF is far longer as base64 than as tokens, but no prompt exceeds the sum that it is a part of.
    later = _prompt(response.usage) - first
    if later > 0:
        prompt = min(prompt, later)
    else:  # The stream was cut before the sum came.
        prompt -= sum(len(encoded_pdf(each)) for each in results) // _CHARACTERS_PER_RESULT_TOKEN
    return prompt + _count(response.usage, "output_tokens")


def context_of(details: Json, input_tokens: int, output_tokens: int) -> int:
    """The same, from what a model call has stored. An import's details may hold anything."""
    tokens = details.get(CONTEXT)
    return tokens if isinstance(tokens, int) else input_tokens + output_tokens


def _prompt(reported: Json) -> int:
    cached = _count(reported, "cache_read_input_tokens") + _count(reported, "cache_creation_input_tokens")
    return _count(reported, "input_tokens") + cached


def _priced(reported: Json, model: str, at: datetime, provider: str, own: Price | None) -> Usage:
    read = _count(reported, "cache_read_input_tokens")
    written = _count(reported, "cache_creation_input_tokens")
    prompt = _prompt(reported)
    output = _count(reported, "output_tokens")
    extras = {
        "cache_write_1h_tokens": _count(reported.get("cache_creation"), "ephemeral_1h_input_tokens"),
        "web_searches": _count(reported.get("server_tool_use"), "web_search_requests"),
    }
    if own:
        uncached = _count(reported, "input_tokens")
        return Usage(
            prompt, read, output, own.cost(uncached, read, written, extras["cache_write_1h_tokens"], output)
        )
    try:
        priced = genai_prices.Usage(
            input_tokens=prompt,
            output_tokens=output,
            cache_read_tokens=read,
            cache_write_tokens=written,
            **{name: count for name, count in extras.items() if count},
        )
        cost = genai_prices.calc_price(
            priced, model, provider_id=provider, genai_request_timestamp=at
        ).total_price
    except (LookupError, ValueError):
        cost = None
    return Usage(prompt, read, output, cost)


def _count(fields: object, name: str) -> int:
    value = as_object(fields).get(name)
    return value if isinstance(value, int) and 0 <= value < 2**29 else 0
