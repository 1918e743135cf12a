"""What a request takes over from the one before it: what that left out, and what its failure showed."""

from collections.abc import Container
from dataclasses import replace

from chatapp.claude import citations, compaction, diagnostics, tool_search
from chatapp.claude.blocks import SERVER_CALLS, HistoryMessage, Json, blocks_of
from chatapp.claude.failures import TOO_MUCH_TO_CITE, Cause
from chatapp.claude.history import Omissions
from chatapp.models import About, ModelCall
from chatapp.toolbox.options import provider
from tools.json_values import as_object


def in_context(whole: list[HistoryMessage], previous: ModelCall | None) -> list[HistoryMessage]:
    """The branch from the compaction at which the next request begins."""
    if previous is None or not any(each.is_compaction for each in whole):
        return compaction.since(whole)
    return compaction.since(whole, _inherited(whole, previous).declined)


def omissions(
    whole: list[HistoryMessage], previous: ModelCall | None, draft: ModelCall, async_tools: Container[str]
) -> Omissions:
    """For the request `draft`. `async_tools` are the tools that it may have background calls of."""
    branch = in_context(whole, previous)
    # These change only with the prompt, which voids the thinking anyway.
    lost_tools = tool_search.lost(branch, draft.prompt.tools)
    if previous is None:
        found = _for_provider(branch, Omissions(lost_tools=lost_tools))
        return found.with_calls_folded(branch, async_tools, sent=0)

    leaf_depth = branch[-1].depth
    sent_depth = _depth_of_leaf(branch, previous)
    found = replace(_inherited(whole, previous), lost_tools=lost_tools)
    if previous.prompt_id != draft.prompt.hash:  # Thinking is signed over the prompt and the tools.
        found = found.without_thinking(0, leaf_depth)
    found = _for_provider(branch, found)
    found = found.with_calls_folded(branch, async_tools, sent_depth)
    was_paused = any(each.id == previous.leaf_id and each.role == "assistant" for each in branch[:-1])
    if was_paused and Omissions(**previous.omissions).drops_server_calls:  # See history.for_request.
        found = found.without_thinking(sent_depth + 1, leaf_depth)
    edited_depth = _first_difference(branch, previous.parameters, draft.parameters)
    if edited_depth is not None and edited_depth <= sent_depth:
        found = found.without_thinking(edited_depth, leaf_depth)
    return found


def cache_diagnostics(leaf: HistoryMessage, previous: ModelCall | None) -> Json:
    """The parameter that asks why the cache missed. It names the last whole response, to compare with."""
    if previous is None:
        return diagnostics.parameter(None)
    has_moved_on = previous.leaf_id != leaf.id  # Retry and Regenerate send the same again.
    if has_moved_on and not previous.failure and previous.details.get("id"):
        return diagnostics.parameter(previous.details["id"])
    asked_before = as_object(previous.parameters.get(diagnostics.FIELD))
    return diagnostics.parameter(asked_before.get("previous_message_id"))


def has_too_much_to_cite(previous: ModelCall | None) -> bool:
    if previous is None:
        return False
    is_known = previous.parameters.get("citations") == citations.TOO_MANY
    return is_known or previous.error.startswith(TOO_MUCH_TO_CITE)


def about(own: About | None, previous: ModelCall | None) -> Json:
    """The parameter that tells Claude what is open. An imported conversation has only its earlier words."""
    if previous and "about" in previous.parameters:
        return {"about": previous.parameters["about"]}
    return {"about": own.for_claude} if own else {}


def _first_difference(branch: list[HistoryMessage], before: Json, now: Json) -> int | None:
    """The depth from which requests with these parameters hold the same messages differently."""
    old = before.get("added_blocks", {})
    new = now.get("added_blocks", {})
    depths: list[int | None] = [int(depth) for depth in old | new if old.get(depth) != new.get(depth)]
    if (before.get("citations") == citations.ON) != (now.get("citations") == citations.ON):
        depths.append(citations.first_depth_in(branch))
    return min((depth for depth in depths if depth is not None), default=None)


def _inherited(branch: list[HistoryMessage], previous: ModelCall) -> Omissions:
    leaf = branch[-1]
    omissions = replace(Omissions(**previous.omissions), suspects=[], async_refused_by="")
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


def _for_provider(branch: list[HistoryMessage], omissions: Omissions) -> Omissions:
    """Server calls that this provider doesn't know leave the history, if it was begun with another."""
    if provider().reads_any_server_call:
        return omissions
    blocks = blocks_of(branch[omissions.server_calls_before :])
    calls = [block for block in blocks if block["type"] in SERVER_CALLS and not tool_search.is_search(block)]
    if {block["name"] for block in calls} <= set(provider().server_tools):
        return omissions
    return replace(omissions.without_thinking(0, branch[-1].depth), server_calls_before=branch[-1].depth + 1)
