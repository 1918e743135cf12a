"""Replaying one turn. A call that matches the recording gets the recorded result, and no tool runs."""

import asyncio
import json
from collections.abc import Collection
from dataclasses import asdict, dataclass, replace

from django.utils.translation import gettext_noop

from chatapp.claude import history, request, stream
from chatapp.claude.blocks import HistoryMessage, Json, blocks_of, call_ids, text_of, to_json
from chatapp.claude.capabilities import Model
from chatapp.claude.client import ModelApi
from chatapp.claude.failures import Failure
from chatapp.conf import config
from chatapp.models import ModelCall, stored_files
from chatapp.replay.comparison import Comparison, Side, Verdict
from chatapp.replay.recording import RecordedTurn
from chatapp.runs import inheriting, planning, retries, spending
from chatapp.toolbox.options import provider, provider_of
from chatapp.toolbox.permissions import Toolbox

_WHOLE_RESPONSES = ("tool_use", "end_turn", "stop_sequence", *history.REFUSALS)


class Halted(Exception):
    """The turn can't go on. Its arguments are a comparison's reason and detail."""


class RequestHooks:
    """A trial uses these to keep to its admin's limit, and the command to say that it waits."""

    async def before_request(self, model: str) -> None:
        """It may raise Halted."""

    async def after_response(self, call: ModelCall) -> None:
        """Also after one that broke off. `call` is unsaved, and has what the response used."""

    def before_retry(self, failure: Failure, seconds: float) -> None:
        pass


def begin(turn: RecordedTurn) -> Comparison:
    """With the recorded side only, and skipped if the turn can't be replayed."""
    subject = text_of(turn.history[-1].blocks) or ", ".join(source["name"] for source in turn.attached)
    recorded = Side(_said(turn.replies), [_shown(block) for block, _ in turn.calls()], turn.options.model)
    recorded.add(turn.model_calls)
    found = Comparison(subject, recorded)
    if turn.uses_server_tools:
        reason = gettext_noop("It used a tool that Anthropic runs, which can't be given a recorded result.")
        return found.ending(Verdict.SKIPPED, reason)
    if not turn.is_answered and not recorded.calls:
        return found.ending(Verdict.SKIPPED, gettext_noop("It has no recorded answer."))
    return found


async def replay(
    turn: RecordedTurn,
    box: Toolbox,
    model: str,
    api: ModelApi,
    hooks: RequestHooks,
    skip: Collection[str] = (),
) -> Comparison:
    """Calls of the tools in `skip` match by name alone, and needn't be made."""
    found = begin(turn)
    if found.verdict == Verdict.SKIPPED:
        return found
    found.replayed.model = model
    try:
        reason = await _TurnReplay(turn, box, api, hooks, skip, found).play()
    except Failure as failure:
        detail = f"{failure.cause}: {failure.detail}".removesuffix(": ")
        return found.ending(Verdict.ERROR, gettext_noop("The model call failed."), detail)
    except Halted as halted:
        return found.ending(Verdict.ERROR, *halted.args)
    if reason:
        return found.ending(Verdict.DIFFERENT, reason)
    return found


@dataclass
class _TurnReplay:
    turn: RecordedTurn
    box: Toolbox
    api: ModelApi
    hooks: RequestHooks
    skip: Collection[str]
    found: Comparison  # Its replayed side is filled in as the replay goes.

    def __post_init__(self) -> None:
        self.opening = self.turn.opening()
        self.added: list[HistoryMessage] = []  # The replay's own responses, and their results.
        self.compactions = self.turn.compactions()
        results = [result for _call, result in self.turn.calls()]
        self.unmade = list(zip(self.found.recorded.calls, results, strict=True))

    async def play(self) -> str:
        """Returns how the replay differs from the recording, if it does."""
        reason = ""
        # Each response ends the turn or uses up a recorded call, so this can't go on for ever.
        while self.unmade or self.turn.is_answered:  # An unanswered turn is compared as far as it goes.
            self._compact_as_recorded()
            response = await self._ask()
            results = self._take_in(response)
            if None in results:
                reason = gettext_noop("The replay ends at a call that has no recorded result.")
                break
            if not results:
                reason = self._how_the_ending_differs(response.stop_reason)
                break
            self._add("user", [result for result in results if result])
        for call, _result in self.unmade:
            if call["name"] not in self.skip:
                call["differs"] = True
                reason = reason or gettext_noop("A recorded call was not made.")
        return reason

    def _compact_as_recorded(self) -> None:
        """A summary is a part of the recording, as a result is."""
        while self.compactions and self.compactions[0][0] <= len(self.found.replayed.calls):
            _made, recorded = self.compactions.pop(0)
            self._add("user", recorded.blocks, is_compaction=True)

    async def _ask(self) -> stream.Response:
        """A run keeps its retries in the database. A replay stores nothing, so it waits here."""
        model = await self.api.model(self.found.replayed.model)
        ids = call_ids(blocks_of(self.opening + self.added))
        encoded, tokens = await asyncio.to_thread(self._encode, model, has_calls=bool(ids))
        retry = 0
        while True:
            await self.hooks.before_request(model.id)
            response = stream.Response(ids)
            failure = await self._read(encoded, response, tokens)
            if failure is None:
                return response
            seconds = retries.seconds_before(retry, failure)
            if seconds is None:
                raise failure
            self.hooks.before_retry(failure, seconds)
            await asyncio.sleep(seconds)
            retry += 1

    def _encode(self, model: Model, has_calls: bool) -> tuple[request.Encoded, int]:
        """The request, which a ModelCall builds as it does for a run, and about how many tokens it has."""
        options = replace(self.turn.options, long_cache=False, effort="")  # The set-up has the effort to try.
        prompt, parameters = planning.setup(self.box, options, model, is_async=False, has_calls=has_calls)
        depth = self.opening[-1].depth
        if self.turn.model_calls:  # "This ticket" and "yesterday" must mean the same.
            parameters |= inheriting.about(None, self.turn.model_calls[-1])
            told = self.turn.model_calls[0].parameters.get("situation", {})
            parameters["situation"] = {at: blocks for at, blocks in told.items() if int(at) <= depth}
        draft = ModelCall(prompt=prompt, parameters=parameters)
        recorded = self.turn.model_calls[-1].omissions if self.turn.model_calls else {}
        omissions = replace(
            inheriting.omissions(self.opening, None, draft, async_tools=()),
            refused=[each for each in recorded.get("refused", []) if each <= depth],
            declined=[each for each in recorded.get("declined", []) if each <= depth],
        )
        # Recorded thinking is signed over the recorded prompt and tools, so none of it is sent.
        draft.omissions = asdict(omissions.without_thinking(0, depth))
        sent = draft.history(self.opening + self.added)
        parameters["cache_marks"] = request.cache_marks(sent)
        with_files = [each.holding(stored_files.inlined(each.blocks, self._read_file)) for each in sent]
        tokens = planning.tokens_about(prompt.system, prompt.tools, sent)
        return provider().encode(draft.body(with_files)), tokens

    def _read_file(self, hash: str) -> bytes:
        try:
            return self.turn.read_file(hash)
        except OSError:  # A chat goes on without the file, but a comparison would mean nothing.
            raise Halted(gettext_noop("A file of this conversation is missing or damaged.")) from None

    async def _read(self, encoded: request.Encoded, response: stream.Response, tokens: int) -> Failure | None:
        call = ModelCall(model=self.found.replayed.model)
        try:
            return await stream.read(self.api.stream(encoded, config().stream_timeout), response)
        finally:
            if response.has_begun and provider_of(call.model).is_billed:  # A refused request is free.
                spending.measure(call, response, lambda: tokens)
                self.found.replayed.add([call])
                await asyncio.shield(self.hooks.after_response(call))

    def _take_in(self, response: stream.Response) -> list[Json | None]:
        """Add a response to the replay. Returns the recorded result of each of its calls, or None."""
        content = response.content()
        stop_reason = response.stop_reason
        withheld = history.withheld(content, stop_reason)
        kept = {index: block for index, block in enumerate(content.blocks) if index not in withheld}
        self._add("assistant", list(kept.values()))
        self.found.replayed.text = _said(self.added)
        calls = {index: block for index, block in kept.items() if block["type"] == "tool_use"}
        if stop_reason not in _WHOLE_RESPONSES or (calls and stop_reason != "tool_use"):
            raise Halted(gettext_noop("The response was cut short."), stop_reason)
        results = []
        for index, block in calls.items():
            shown = _shown(block)
            result = None
            if index in content.bad_inputs:
                shown["input"] = content.bad_inputs[index].text
            else:
                result = self._take_result(shown, block["id"])
            shown["differs"] = result is None
            self.found.replayed.calls.append(shown)
            results.append(result)
        return results

    def _add(self, role: str, blocks: list[Json], is_compaction: bool = False) -> None:
        depth = self.opening[-1].depth + len(self.added) + 1
        self.added.append(HistoryMessage(depth, role, blocks, is_compaction=is_compaction))

    def _take_result(self, call: Json, tool_use_id: str) -> Json | None:
        """That of the first recorded call like this one. Each is given once."""
        named = [pair for pair in self.unmade if pair[0]["name"] == call["name"]]
        alike = [pair for pair in named if _canonical(pair[0]["input"]) == _canonical(call["input"])]
        tool = self.box.tools.get(call["name"])
        is_free_text = tool and tool.delegates  # Claude never words a task the same way twice.
        if not alike and (call["name"] in self.skip or is_free_text):
            alike = named
        if not alike:
            return None
        self.unmade = [pair for pair in self.unmade if pair is not alike[0]]
        _recorded_call, result = alike[0]
        return {**result, "tool_use_id": tool_use_id}

    def _how_the_ending_differs(self, stop_reason: str) -> str:
        was_declined = any(call.stop_reason in history.REFUSALS for call in self.turn.model_calls[-1:])
        is_declined = stop_reason in history.REFUSALS
        if is_declined and not was_declined:
            return gettext_noop("Claude declined to answer.")
        if was_declined and not is_declined:
            return gettext_noop("Claude answered what it had declined.")
        if not is_declined and self.found.recorded.text and not self.found.replayed.text:
            return gettext_noop("Claude's reply was empty.")
        return ""


def _canonical(text: str) -> str:
    """The order of keys doesn't count, and 2.0 is 2. But true isn't 1, as it would be for Python."""
    return json.dumps(json.loads(text, parse_float=_number), sort_keys=True)


def _number(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number


def _shown(block: Json) -> Json:
    return {"name": block["name"], "input": to_json(block["input"]), "differs": False}


def _said(messages: list[HistoryMessage]) -> str:
    texts = [text_of(each.blocks).strip() for each in messages if each.role == "assistant"]
    return "\n\n".join(text for text in texts if text)
