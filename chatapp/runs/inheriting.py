"""What a request takes over from the one before it: what that left out, and what its failure showed."""

import math
from collections.abc import Container as Names
from dataclasses import replace
from enum import StrEnum

from chatapp.claude import diagnostics, suspects, tool_search
from chatapp.claude.blocks import SERVER_CALLS, HistoryMessage, Json, blocks_of
from chatapp.claude.container import Container
from chatapp.claude.failures import Cause
from chatapp.claude.history import Omissions
from chatapp.models import ModelCall, Prompt
from chatapp.toolbox.options import provider


class Feature(StrEnum):
    """Something that a request can go without. If one is blamed for a failure, it is a key of `details`."""

    ASYNC_TOOLS = "async_tools_suspected"
    CONTAINER = "container_suspected"
    DIAGNOSTICS = "diagnostics_suspected"
    TOOL_SEARCH = "tool_search_suspected"


def blamed(call: ModelCall | None) -> Feature | None:
    """If there is one, the failure is put down to no message."""
    return next((feature for feature in Feature if call and feature in call.details), None)


def omissions(
    branch: list[HistoryMessage],
    previous: ModelCall | None,
    draft: ModelCall,
    async_tools: Names[str],
    is_retry: bool,
) -> Omissions:
    """For the request `draft`. `async_tools` are the tools that it may have background calls of."""
    # These change only with the prompt, which voids the thinking anyway.
    lost_tools = tool_search.lost(branch, draft.prompt.tools)
    if previous is None:
        found = _for_provider(branch, Omissions(lost_tools=lost_tools))
        return found.with_calls_folded(branch, async_tools, sent=0)
    found = _inherited(branch, draft.prompt, previous)
    found = replace(found, suspects=_suspects(branch, previous) if is_retry else [], lost_tools=lost_tools)
    found = replace(_for_provider(branch, found), async_refused_by=async_refused_by(previous, is_retry))
    sent = _depth_of_leaf(branch, previous)
    found = found.with_calls_folded(branch, async_tools, sent)
    was_paused = any(each.id == previous.leaf_id and each.role == "assistant" for each in branch[:-1])
    if was_paused and Omissions(**previous.omissions).drops_server_calls:  # See history.for_request.
        found = found.without_thinking(sent + 1, branch[-1].depth)
    edited = _first_difference(previous.parameters, draft.parameters)
    return found.without_thinking(int(edited), branch[-1].depth) if edited <= sent else found


def container(previous: ModelCall | None, is_retry: bool) -> tuple[Container, Container | None]:
    """The branch's container. If that may have failed the last request, a new one and the one it replaces."""
    kept = Container(**previous.container) if previous else Container()
    return (kept.successor(), kept) if is_retry and blamed(previous) == Feature.CONTAINER else (kept, None)


def cache_diagnostics(leaf: HistoryMessage, previous: ModelCall | None, model: str, is_retry: bool) -> Json:
    """The parameter that asks why the cache missed, if the request can have it."""
    if model in diagnostics.paused:
        return {}
    asked = previous.parameters.get(diagnostics.FIELD) if previous else None
    if previous and isinstance(asked, dict) and blamed(previous) != Feature.DIAGNOSTICS:
        # Retry and Regenerate send the same again, and a failed request gives nothing to compare with.
        has_moved_on = previous.leaf_id != leaf.id and not previous.failure
        return diagnostics.parameter(
            (has_moved_on and previous.details.get("id")) or asked.get("previous_message_id")
        )
    # Once a run has retried without it, all its retries go without, so that they can't go round in circles.
    return {} if previous and is_retry else diagnostics.parameter(None)


def _first_difference(before: Json, now: Json) -> float:
    """The depth from which two requests add different blocks to their messages."""
    old, new = before.get("added_blocks", {}), now.get("added_blocks", {})
    return min((int(depth) for depth in old | new if old.get(depth) != new.get(depth)), default=math.inf)


def async_refused_by(previous: ModelCall, is_retry: bool) -> str:
    """Async tools stay off on a branch only if the API took the request that went without them."""
    if blamed(previous) == Feature.ASYNC_TOOLS:
        return previous.model
    is_disproved = previous.failure in (Cause.REFUSED, Cause.SETUP) and not is_retry
    return "" if is_disproved else str(previous.omissions.get("async_refused_by", ""))


def _inherited(branch: list[HistoryMessage], prompt: Prompt, previous: ModelCall) -> Omissions:
    omissions, leaf = Omissions(**previous.omissions), branch[-1]
    if previous.prompt_id != prompt.hash:  # Thinking is signed over the prompt and the tools.
        omissions = omissions.without_thinking(0, leaf.depth)
    if previous.failure == Cause.SIGNATURE:
        omissions = omissions.without_thinking(previous.blamed_depth or 0, leaf.depth)
    has_moved_on = previous.leaf_id != leaf.id  # Retry, by contrast, sends the same again.
    if previous.failure == Cause.REFUSED and previous.blamed_depth is not None and has_moved_on:
        omissions = omissions.without_messages([previous.blamed_depth], leaf.depth)
    if has_moved_on and _was_declined(previous):
        asked = branch[: _depth_of_leaf(branch, previous) + 1]
        omissions = omissions.without_declined_turn(asked, leaf.depth)
    return omissions


def _was_declined(previous: ModelCall) -> bool:
    """A Retry that failed or was stopped says nothing new of a refusal before it."""
    if previous.stop_reason:
        return previous.stop_reason == "refusal"
    return ModelCall.objects.filter(leaf=previous.leaf_id, stop_reason="refusal").exists()


def _depth_of_leaf(branch: list[HistoryMessage], previous: ModelCall) -> int:
    return next((each.depth for each in reversed(branch) if each.id == previous.leaf_id), 0)


def _suspects(branch: list[HistoryMessage], previous: ModelCall) -> list[int]:
    """After a refusal, the next probe. After any other failure, the same probe again."""
    omissions = Omissions(**previous.omissions)
    if previous.failure in (Cause.REFUSED, Cause.TOO_LONG) and not blamed(previous):
        return suspects.next_probe(branch, omissions, previous.failure)
    return omissions.suspects


def _for_provider(branch: list[HistoryMessage], omissions: Omissions) -> Omissions:
    """Server calls that this provider doesn't know leave the history, if it was begun with another."""
    if provider().reads_any_server_call:
        return omissions
    blocks = blocks_of(branch[omissions.server_calls_before :])
    calls = [block for block in blocks if block["type"] in SERVER_CALLS and not tool_search.is_search(block)]
    if {block["name"] for block in calls} <= set(provider().server_tools):
        return omissions
    return replace(omissions.without_thinking(0, branch[-1].depth), server_calls_before=branch[-1].depth + 1)
