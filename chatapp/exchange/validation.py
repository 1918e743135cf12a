"""Whether the records of a file in our own format fit together. One that was damaged is refused whole."""

from collections import defaultdict

from django.utils.translation import gettext as _
from pydantic import TypeAdapter, ValidationError

from chatapp import waits
from chatapp.claude import async_calls, container
from chatapp.claude.blocks import CALLS, parse_input
from chatapp.claude.compaction import SummaryRequest
from chatapp.exchange import records
from chatapp.exchange.bundle import Bundle, Unreadable
from chatapp.models import Message, Run, ToolCall

_SUMMARY: TypeAdapter[SummaryRequest | None] = TypeAdapter(SummaryRequest | None)


def check(bundle: Bundle) -> None:
    """Raises Unreadable."""
    _check_calls(bundle)
    _check_pairs(bundle)
    _check_runs(bundle)
    _check_references(bundle)


def require(condition: object, place: str, cause: str) -> None:
    if not condition:
        raise Unreadable(place, cause)


def _check_calls(bundle: Bundle) -> None:
    for number, call in enumerate(bundle.tool_calls):
        if call.index < len(call.message.blocks):
            block = call.message.blocks[call.index]
        else:
            block = {}
        fits_block = block.get("type") in CALLS and block["id"] == call.tool_use_id
        fits_run = call.is_finished or (call.run and call.run.state in Run.UNFINISHED)
        require(
            fits_block and fits_run, f"tool_calls.{number}", _("It doesn't match its call block or its run.")
        )
        if (
            call.origin in ToolCall.OWN_INPUT
            or call.is_wait_tool
            or call.is_delegated
            or waits.is_answered_by_a_person(call)
        ):
            try:
                parse_input(call.input)
            except ValueError as error:
                raise Unreadable(f"tool_calls.{number}.input", str(error)) from None


def _check_pairs(bundle: Bundle) -> None:
    """An export pairs every call, so a file that doesn't was damaged, and can't be trusted to be whole."""
    problem = _("Its calls and results don't pair up.")
    executed = defaultdict(list)
    for message, call in bundle.results:
        executed[id(message)].append(call.tool_use_id)
    still_open = _open_calls(bundle)
    for number, (message, parent) in enumerate(zip(bundle.messages, bundle.parents, strict=True)):
        place = f"messages.{number}"
        asked = [] if parent is None else _ids(bundle.messages[parent], "tool_use", "id")
        if message.state == Message.State.OPEN:
            answered = asked
        else:
            answered = _ids(message, "tool_result", "tool_use_id")
        require(answered == sorted(executed[id(message)]), place, problem)
        if message.kind == Message.Kind.LATE:
            holds_only_results = answered and len(message.blocks) == len(answered)
            require(not asked and holds_only_results and set(answered) <= still_open[parent], place, problem)
        else:
            is_results = message.kind == Message.Kind.RESULTS
            require(asked == answered and bool(asked) == is_results, place, problem)
        if number == bundle.leaf and still_open[number]:
            require(any(run.state in Run.UNFINISHED for run in bundle.runs), place, problem)
        if number == bundle.leaf and message.state != Message.State.OPEN:
            require(not _ids(message, "tool_use", "id"), place, problem)


def _open_calls(bundle: Bundle) -> dict[int | None, frozenset[str]]:
    """After each message: the ids whose last result is `running`."""
    found: dict[int | None, frozenset[str]] = {None: frozenset()}
    for number, (message, parent) in enumerate(zip(bundle.messages, bundle.parents, strict=True)):
        running = {block["tool_use_id"] for block in message.blocks if async_calls.is_running(block)}
        found[number] = found[parent].difference(_ids(message, "tool_result", "tool_use_id")) | running
    return found


def _check_references(bundle: Bundle) -> None:
    """What a file's requests name is only shown. What its messages and calls hold is sent again."""
    problem = _("It names a file of the Files API, which an import may not do.")
    for number, message in enumerate(bundle.messages):
        sent = message.sent_blocks
        if message.role != "user":
            sent = [block for block in sent if block["type"] in ("container_upload", "image", "document")]
        require(not container.names_a_file(sent), f"messages.{number}", problem)
    for number, call in enumerate(bundle.tool_calls):
        require(not container.names_a_file(call.images), f"tool_calls.{number}", problem)
    for number, request in enumerate(bundle.model_calls):
        try:
            for name in "added_blocks", "notes", "situation":
                records.ADDED_BLOCKS.validate_python(request.parameters.get(name, {}))
            _SUMMARY.validate_python(request.parameters.get("summary"))
        except ValidationError as error:
            raise Unreadable(f"model_calls.{number}.parameters", error.errors()[0]["msg"]) from None


def _check_runs(bundle: Bundle) -> None:
    unfinished = sum(run.state in Run.UNFINISHED for run in bundle.runs)
    opened = [number for number, message in enumerate(bundle.messages) if message.state == Message.State.OPEN]
    fits = unfinished <= 1 and (not opened or (opened == [bundle.leaf] and unfinished == 1))
    require(fits, "runs", _("Only the leaf can be unfinished, and only in one run."))
    client_ids = [message.client_id for message in bundle.messages if message.client_id]
    responses = [id(call.response) for call in bundle.model_calls]
    require(len(set(client_ids)) == len(client_ids), "messages", _("An id is repeated."))
    require(len(set(responses)) == len(responses), "model_calls", _("An id is repeated."))
    for number, call in enumerate(bundle.model_calls):
        is_whole = {"model", "max_tokens"} <= set(call.parameters)
        require(is_whole, f"model_calls.{number}.parameters", _("It lacks model or max_tokens."))


def _ids(message: Message, kind: str, key: str) -> list[str]:
    return sorted(block[key] for block in message.sent_blocks if block["type"] == kind)
