"""Storing how tool calls ended, and the one message that takes their results back to Claude."""

from collections.abc import Sequence
from datetime import datetime

from django.utils import timezone

from chatapp import waits
from chatapp.claude import async_calls, citations, compaction, media
from chatapp.claude.blocks import Json, parse_input, result_block, text_block, text_of, to_json
from chatapp.conf import config
from chatapp.db.changes import stamp
from chatapp.models import Branch, Message, Run, ToolCall
from chatapp.models.tool_calls import ToolCallQuerySet
from chatapp.runs import side_effects
from chatapp.toolbox import call_errors
from chatapp.toolbox.options import provider
from tools.results import Outcome
from tools.text import shorten

# Nobody chose to attach a tool's PDF, so it must fit any model, and not fill the context for good.
MOST_PAGES_FOR_TOOLS = 100
_PDF_LEFT_OUT = "[You don't get the content of {}: this conversation's files would be too long with it.]"
_AWAITS_APPROVER = (
    "Not run yet: it waits for another person's approval, which may take days. "
    "Its result will follow. Don't wait for it, and don't call it again."
)
_IS_PARTWAY = (
    "The sub-agent is partway: a call of it waits for another person's approval, which may take days. "
    "Its report will follow. Don't wait for it, and don't delegate its task again."
)
_CHANGING = [each.name for each in ToolCall._meta.concrete_fields if not each.primary_key]


def load(calls: ToolCallQuerySet) -> list[ToolCall]:
    """For a transition to work on, in order, and without the results of those that have ended."""
    found = list(calls.defer("result", "traceback").order_by("message_id", "index"))
    for call in found:
        if not call.is_finished:
            call.head = call.result = call.traceback = ""
    return found


def save(calls: Sequence[ToolCall]) -> None:
    """Write new and changed calls in one statement."""
    if calls:
        ToolCall.objects.bulk_create(
            calls, update_conflicts=True, unique_fields=["pk"], update_fields=_CHANGING
        )
    for call in calls:
        stamp(call.message_id)
        if call.is_judged and call.is_finished:
            call.decisions.withdraw()
            call.decisions.update(call_state=call.state, ended_at=call.ended_at)


def record(call: ToolCall, outcome: Outcome, ended_at: datetime | None = None) -> None:
    save([end(call, outcome, ended_at)])


def end(call: ToolCall, outcome: Outcome, ended_at: datetime | None = None) -> ToolCall:
    """The caller saves it."""
    set_outcome(call, outcome)
    call.ended_at = ended_at or timezone.now()
    call.needs_indexing = True
    if call.started_at and outcome not in call_errors.OF_UNKNOWN_LENGTH:
        call.seconds = (call.ended_at - call.started_at).total_seconds()
    return call


def set_outcome(call: ToolCall, outcome: Outcome) -> None:
    call.state = outcome.state
    call.progress = ""
    call.head = call.result = _within_storage_limit(outcome.text)
    call.result_size = len(call.result)
    call.traceback = _within_storage_limit(outcome.traceback)


def open_for(run: Run, calls: Sequence[ToolCall]) -> None:
    """Add the message that will take these calls' results to Claude."""
    message = run.append(Message(kind=Message.Kind.RESULTS, state=Message.State.OPEN))
    link = Message.results.through
    link.objects.bulk_create(link(message_id=message.pk, toolcall_id=call.pk) for call in calls)


def close(branch: Branch, message: Message, calls: list[ToolCall]) -> None:
    """Write the open results message. A call that hasn't ended gets a `running` result."""
    message.close(as_sent(branch, calls))


def as_sent(branch: Branch, calls: list[ToolCall]) -> list[Json]:
    if earlier := {call.pk: call for call in calls if call.is_finished and not hasattr(call, "head")}:
        found = ToolCall.objects.filter(pk__in=earlier).with_head(config().max_result_chars)
        for stored in found.only("pk"):
            earlier[stored.pk].head = stored.head
    if any(call.images for call in calls):
        _drop_images_that_dont_fit(branch, calls)
    blocks = blocks_for(calls)
    ToolCall.objects.bulk_update([call for call in calls if call.sent_size is not None], ["sent_size"])
    return blocks


def _drop_images_that_dont_fit(branch: Branch, calls: list[ToolCall]) -> None:
    """From what Claude gets. The trace keeps them."""
    sources = [source for message in branch.in_context() for source in media.sources_in(message.sent_blocks)]
    for call in calls:
        for index, block in enumerate(call.images):
            with_it = [*sources, block["source"]]
            if block["type"] == "document" and media.excess(with_it, provider(), MOST_PAGES_FOR_TOOLS):
                call.images[index] = text_block(_PDF_LEFT_OUT.format(to_json(block["title"])))
            elif media.excess(with_it, provider()):
                call.images[index] = text_block("[An image is left out: a request can't hold more files.]")
            else:
                sources.append(block["source"])


def blocks_for(calls: list[ToolCall]) -> list[Json]:
    """The results as Claude gets them. It notes `sent_size` on any call whose result is cut."""
    limits = config()
    sizes = [call.result_size for call in calls]
    shares = _shares(sizes, limits.max_result_chars, limits.max_total_result_chars)
    return [_block(call, *_excerpt(call, share)) for call, share in zip(calls, shares, strict=True)]


def _block(call: ToolCall, text: str, mark: str) -> Json:
    is_error = call.state != ToolCall.State.SUCCESS
    more = [] if is_error else list(call.images)
    # Claude's own block is history and stays as it was, so the result must say what changed.
    if call.has_edited_input:
        more.append(text_block(_edit_note(call)))
    if call.origin == ToolCall.Origin.REPLACED:
        more.append(text_block("[A person wrote this result. The tool did not return it.]"))
    if waits.is_for_others(call) and call.sub_run:
        so_far = "\n".join(side_effects.in_words(call.sub_run))
        return async_calls.running_result(call.tool_use_id, f"{so_far} {text_of(more)}", _IS_PARTWAY)
    if waits.is_for_others(call):
        return async_calls.running_result(call.tool_use_id, text_of(more), _AWAITS_APPROVER)
    if not call.is_finished:
        return async_calls.running_result(call.tool_use_id, text_of(more))
    if call.sources and not is_error:
        return result_block(call.tool_use_id, [*_with_sources(call, text, mark), *more], is_error)
    return result_block(call.tool_use_id, [*_texts(text + mark), *more] if more else text + mark, is_error)


def _with_sources(call: ToolCall, text: str, mark: str) -> list[Json]:
    blocks = _texts(text[: call.sources[0]["start"]].rstrip())
    for source in call.sources:
        whole = text[source["start"] : source["end"]]
        _heading, _break, passage = whole.partition("\n")
        if passage.strip():
            blocks.append(citations.search_result(passage, source["title"], source["url"]))
        else:
            blocks += _texts(whole)
    return blocks + _texts(text[call.sources[-1]["end"] :] + mark)


def _texts(text: str) -> list[Json]:
    return [text_block(text)] if text.strip() else []


def _edit_note(call: ToolCall) -> str:
    if len(call.input) <= 10_000:
        return f"[A person edited this call's input to: {call.input}]"
    before = call.message.blocks[call.index]["input"]
    now = parse_input(call.input)
    changed = [name for name in before | now if before.get(name) != now.get(name)]
    fields = (
        f"{to_json(name)}: {shorten(to_json(now.get(name)), 10_000 // len(changed) + 100)}"
        for name in changed
    )
    return f"[A person edited these fields of this call's input: {', '.join(fields)}]"


def _shares(sizes: list[int], each: int, total: int) -> list[int]:
    """Short results go whole, and the long ones split what is left evenly."""
    shares = [0] * len(sizes)
    for done, index in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        shares[index] = min(sizes[index], each, total // (len(sizes) - done))
        total -= shares[index]
    return shares


def _excerpt(call: ToolCall, share: int) -> tuple[str, str]:
    """With the mark that it is cut, if so."""
    if call.result_size <= share:
        return call.head, ""
    marker = f"\n\n[Truncated: the whole result has {call.result_size:,} characters. {compaction.CUT}"
    call.sent_size = max(0, share - len(marker))
    return call.head[: call.sent_size], marker


def _within_storage_limit(text: str) -> str:
    limit = config().max_stored_result_bytes
    data = text.encode()
    if len(data) <= limit:
        return text
    marker = (
        f"\n\n[Truncated from {len(data):,} bytes or more: TOOLTRAIL_MAX_STORED_RESULT_BYTES is {limit:,}.]"
    )
    return data[: limit - len(marker)].decode(errors="ignore") + marker
