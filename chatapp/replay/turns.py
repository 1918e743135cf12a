"""Replaying one turn. A call that matches the recording gets the recorded result, and no tool runs."""

import json
from collections.abc import Collection

from django.utils.translation import gettext_noop

from chatapp.claude import history
from chatapp.claude.blocks import HistoryMessage, Json, text_of, to_json
from chatapp.claude.client import ModelApi
from chatapp.claude.failures import Failure
from chatapp.replay.asking import Asker, Halted, Payer
from chatapp.replay.comparison import Comparison, Side, Verdict
from chatapp.replay.recording import RecordedTurn
from chatapp.toolbox.permissions import Toolbox

_ENDINGS = ("tool_use", "end_turn", "stop_sequence")


def _why_skipped(turn: RecordedTurn) -> str:
    if turn.uses_server_tools:
        return gettext_noop("It used a tool that Anthropic runs, which can't be given a recorded result.")
    return "" if turn.is_answered or turn.calls() else gettext_noop("It has no recorded answer.")


def begin(turn: RecordedTurn) -> Comparison:
    """With the recorded side only, and skipped if the turn can't be replayed."""
    names = [source["name"] for source in turn.attached]
    said = _said([each for each in turn.replies if each.role == "assistant"])
    recorded = Side(said, [_shown(block) for block, _result in turn.calls()], turn.options.model)
    found = Comparison(text_of(turn.history[-1].blocks) or ", ".join(names), recorded.add(turn.model_calls))
    return found.ending(Verdict.SKIPPED, reason) if (reason := _why_skipped(turn)) else found


async def replay(
    turn: RecordedTurn, box: Toolbox, model: str, api: ModelApi, payer: Payer, skip: Collection[str] = ()
) -> Comparison:
    """Calls of the tools in `skip` match by name alone, and needn't be made."""
    found = begin(turn)
    if found.verdict == Verdict.SKIPPED:
        return found
    found.replayed.model = model
    try:
        return await _play(Asker(api, payer, turn, box, found.replayed), found, skip)
    except Failure as failure:
        detail = f"{failure.cause}: {failure.detail}".removesuffix(": ")
        return found.ending(Verdict.ERROR, gettext_noop("The model call failed."), detail)
    except Halted as halted:
        return found.ending(Verdict.ERROR, *halted.args)


async def _play(asker: Asker, found: Comparison, skip: Collection[str]) -> Comparison:
    """Each response either ends the turn or uses up a recorded call, so this can't go on for ever."""
    turn, since, reason = asker.turn, list[HistoryMessage](), ""
    unmade = [(shown, result) for shown, (_, result) in zip(found.recorded.calls, turn.calls(), strict=True)]
    while unmade or turn.is_answered:  # An unanswered turn is compared as far as it goes.
        response = await asker.ask(since)
        content, stop = response.content(), response.stop_reason
        withheld = history.withheld(content, stop)
        kept = {index: block for index, block in enumerate(content.blocks) if index not in withheld}
        depth = turn.opening()[-1].depth + len(since) + 1
        since.append(HistoryMessage(depth, "assistant", list(kept.values())))
        found.replayed.text = _said(since)
        calls = {index: _shown(block) for index, block in kept.items() if block["type"] == "tool_use"}
        if stop not in (*_ENDINGS, *history.REFUSALS) or (calls and stop != "tool_use"):
            raise Halted(gettext_noop("The response was cut short."), stop)
        results = []
        for index, call in calls.items():
            found.replayed.calls.append(call)
            if bad := content.bad_inputs.get(index):
                call["input"] = bad.text
            if not bad and (result := _take(call, unmade, skip)):
                results.append({**result, "tool_use_id": kept[index]["id"]})
            else:
                call["differs"] = True
                reason = gettext_noop("The replay ends at a call that has no recorded result.")
        if reason or not calls:
            reason = reason or _other_ending(turn, stop, found)
            break
        since.append(HistoryMessage(depth + 1, "user", results))
    for call, _result in unmade:
        if call["name"] not in skip:
            call["differs"], reason = True, reason or gettext_noop("A recorded call was not made.")
    return found.ending(Verdict.DIFFERENT, reason) if reason else found


def _other_ending(turn: RecordedTurn, stop: str, found: Comparison) -> str:
    was_refused = any(call.stop_reason in history.REFUSALS for call in turn.model_calls[-1:])
    if stop in history.REFUSALS:
        return "" if was_refused else gettext_noop("Claude declined to answer.")
    if was_refused:
        return gettext_noop("Claude answered what it had declined.")
    return (
        gettext_noop("Claude's reply was empty.") if found.recorded.text and not found.replayed.text else ""
    )


def _take(call: Json, unmade: list[tuple[Json, Json]], skip: Collection[str]) -> Json | None:
    """The result of the first recorded call like this one. Each is given once."""
    named = [pair for pair in unmade if pair[0]["name"] == call["name"]]
    alike = [pair for pair in named if _canonical(pair[0]["input"]) == _canonical(call["input"])]
    for pair in alike or (named if call["name"] in skip else []):
        unmade[:] = [other for other in unmade if other is not pair]
        return pair[1]
    return None


def _canonical(text: str) -> str:
    """The order of keys doesn't count, and 2.0 is 2. But true isn't 1, as it would be for Python."""
    value = json.loads(text, parse_float=lambda each: int(n) if (n := float(each)).is_integer() else n)
    return json.dumps(value, sort_keys=True)


def _shown(block: Json) -> Json:
    return {"name": block["name"], "input": to_json(block["input"]), "differs": False}


def _said(messages: list[HistoryMessage]) -> str:
    return "\n\n".join(text for each in messages if (text := text_of(each.blocks).strip()))
