"""Tooltrail's own format, which holds a whole conversation: every branch, call, timing and file."""

import contextlib
from collections import defaultdict
from typing import Any

from django.db.models import Model
from django.utils.translation import gettext as _
from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from chatapp.claude import async_calls, container, media
from chatapp.claude.blocks import CALLS, Json, parse_input
from chatapp.conversations import unsent
from chatapp.exchange import output_records, records, writing
from chatapp.exchange.bundle import Bundle, Unreadable
from chatapp.models import Conversation, Message, ModelCall, Prompt, Run, ToolCall, files

_RECORDS: dict[str, type[records.Record]] = {
    "messages": records.MessageRecord,
    "tool_calls": records.ToolCallRecord,
    "runs": records.RunRecord,
    "prompts": records.PromptRecord,
    "model_calls": records.ModelCallRecord,
}


def dump(conversation: Conversation, tracebacks: bool) -> str:
    rows: dict[str, list[Any]] = {
        # By depth: a message that waited its turn is older than its parent.
        "messages": list(conversation.messages.order_by("depth", "pk")),
        "tool_calls": list(conversation.tool_calls.order_by("pk")),
        "runs": list(conversation.runs.order_by("pk")),
        "prompts": list(
            Prompt.objects.filter(pk__in=conversation.model_calls.values("prompt")).order_by("pk")
        ),
        "model_calls": list(conversation.model_calls.order_by("pk")),
    }
    indexes = {name: {row.pk: index for index, row in enumerate(found)} for name, found in rows.items()}

    def fields(row: Model, record: type[records.Record]) -> Json:
        values = {name: getattr(row, name) for name in record.model_fields if name not in record.references}
        ids = {name: getattr(row, f"{record.stored_as.get(name, name)}_id") for name in record.references}
        links = {name: indexes[to].get(ids[name]) for name, to in record.references.items()}
        return {**links, **to_jsonable_python(values)}

    if not tracebacks:
        for call in rows["tool_calls"]:
            call.traceback = ""
    links = Message.results.through.objects.filter(message__conversation=conversation).values_list(
        "message", "toolcall"
    )
    blocks = [
        *(b for m in rows["messages"] for b in m.blocks),
        *(b for c in rows["tool_calls"] for b in c.images),
    ]
    contents = []
    handed = unsent.hashes_in(output for call in rows["tool_calls"] for output in call.outputs)
    for hash_ in sorted(handed | media.hashes_in(blocks)):
        with contextlib.suppress(FileNotFoundError):  # The block still names it, as it does here.
            contents.append(files.read(conversation.pk, hash_))
    document = {
        "format": "tooltrail",
        "version": records.VERSION,
        "conversation": fields(conversation, records.ConversationRecord),
        **{name: [fields(row, record) for row in rows[name]] for name, record in _RECORDS.items()},
        "results": sorted(
            [indexes["messages"][message], indexes["tool_calls"][call]] for message, call in links
        ),
    }
    return writing.as_json(document, contents)


def read(data: Json) -> Bundle:
    if data.get("version") != records.VERSION:
        cause = _("This file has format version %s, and this Tooltrail reads version 1.")
        raise Unreadable("version", cause % data.get("version"))
    try:
        document = records.Document.model_validate(data)
    except ValidationError as error:
        fault = error.errors()[0]
        raise Unreadable(".".join(map(str, fault["loc"])), fault["msg"]) from None
    bundle = _assemble(document)
    _check_calls(bundle)
    _check_runs(bundle)
    _check_references(bundle)
    contents = {file.hash: file.data for file in bundle.files}
    for number, call in enumerate(bundle.tool_calls):
        fits = output_records.match_their_files(call.outputs, contents)
        _require(fits, f"tool_calls.{number}.outputs", _("A table or a file doesn't match its content."))
    return bundle


def _assemble(document: records.Document) -> Bundle:
    bundle = Bundle(Conversation(**_plain(document.conversation)), leaf=document.conversation.leaf)

    def find(place: str, name: str, index: int | None) -> Any:
        found = getattr(bundle, name)
        _require(
            index is None or index < len(found),
            place,
            _("It refers to something that doesn't come before it."),
        )
        return None if index is None else found[index]

    for number, message in enumerate(document.messages):
        find(f"messages.{number}.parent", "messages", message.parent)
        is_in_tree = message.parent is None or bundle.messages[message.parent].state in Message.IN_TREE
        _require(is_in_tree, f"messages.{number}.parent", _("It refers to a message that is on no branch."))
        bundle.add(Message(**_plain(message)), message.parent)
    find("conversation.leaf", "messages", bundle.leaf)
    bundle.prompts = [Prompt.of(prompt.system, prompt.tools) for prompt in document.prompts]
    for name, model in ("runs", Run), ("model_calls", ModelCall), ("tool_calls", ToolCall):
        for number, record in enumerate(getattr(document, name)):
            place = f"{name}.{number}"
            links = {
                record.stored_as.get(key, key): find(f"{place}.{key}", to, getattr(record, key))
                for key, to in record.references.items()
            }
            getattr(bundle, name).append(model(conversation=bundle.conversation, **_plain(record), **links))
    for run in bundle.runs:
        if run.state in Run.UNFINISHED:  # Version 1 needn't say where such a run stands.
            run.head = find("conversation.leaf", "messages", bundle.leaf)
    for call in bundle.tool_calls:
        call.result_size = len(call.result)
    for message_index, call_index in dict.fromkeys(document.results):
        pair = find("results", "messages", message_index), find("results", "tool_calls", call_index)
        bundle.results.append(pair)
    bundle.files = [media.Media(data, "") for data in document.files]
    return bundle


def _plain(record: records.Record) -> Json:
    return {name: value for name, value in record if name not in record.references}


def _require(condition: object, place: str, cause: str) -> None:
    if not condition:
        raise Unreadable(place, cause)


def _check_calls(bundle: Bundle) -> None:
    """An export pairs every call, so a file that doesn't was damaged, and can't be trusted to be whole."""
    for number, call in enumerate(bundle.tool_calls):
        block = call.message.blocks[call.index] if call.index < len(call.message.blocks) else {}
        fits = block.get("type") in CALLS and block["id"] == call.tool_use_id
        fits = fits and (call.is_finished or (call.run and call.run.state in Run.UNFINISHED))
        _require(fits, f"tool_calls.{number}", _("It doesn't match its call block or its run."))
        if call.origin in ToolCall.OWN_INPUT or call.is_wait or call.is_question:
            try:
                parse_input(call.input)
            except ValueError as error:
                raise Unreadable(f"tool_calls.{number}.input", str(error)) from None
    executed = defaultdict(list)
    for message, call in bundle.results:
        executed[id(message)].append(call.tool_use_id)
    still_open = _open_calls(bundle)
    for number, (message, parent) in enumerate(zip(bundle.messages, bundle.parents, strict=True)):
        asked = [] if parent is None else _ids(bundle.messages[parent], "tool_use", "id")
        answered = (
            asked if message.state == Message.State.OPEN else _ids(message, "tool_result", "tool_use_id")
        )
        is_paired = asked == answered == sorted(executed[id(message)])
        is_paired = is_paired and bool(asked) == (message.kind == Message.Kind.RESULTS)
        if message.kind == Message.Kind.LATE:
            is_paired = (
                not asked
                and answered == sorted(executed[id(message)])
                and len(message.blocks) == len(answered)
            )
            is_paired = is_paired and bool(answered) and set(answered) <= still_open[parent]
        if number == bundle.leaf and still_open[number]:
            is_paired = is_paired and any(run.state in Run.UNFINISHED for run in bundle.runs)
        if number == bundle.leaf and message.state != Message.State.OPEN:
            is_paired = is_paired and not _ids(message, "tool_use", "id")
        _require(is_paired, f"messages.{number}", _("Its calls and results don't pair up."))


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
        sent = [
            b
            for b in message.sent_blocks
            if message.role == "user" or b["type"] in ("container_upload", "image", "document")
        ]
        _require(not container.names_a_file(sent), f"messages.{number}", problem)
    for number, call in enumerate(bundle.tool_calls):
        _require(not container.names_a_file(call.images), f"tool_calls.{number}", problem)
    for number, request in enumerate(bundle.model_calls):
        try:
            records.ADDED_BLOCKS.validate_python(request.parameters.get("added_blocks", {}))
        except ValidationError as error:
            raise Unreadable(f"model_calls.{number}.parameters", error.errors()[0]["msg"]) from None


def _check_runs(bundle: Bundle) -> None:
    unfinished = sum(run.state in Run.UNFINISHED for run in bundle.runs)
    opened = [number for number, message in enumerate(bundle.messages) if message.state == Message.State.OPEN]
    fits = unfinished <= 1 and opened in ([], [bundle.leaf] * unfinished)
    _require(fits, "runs", _("Only the leaf can be unfinished, and only in one run."))
    client_ids = [message.client_id for message in bundle.messages if message.client_id]
    responses = [id(call.response) for call in bundle.model_calls]
    _require(len(set(client_ids)) == len(client_ids), "messages", _("An id is repeated."))
    _require(len(set(responses)) == len(responses), "model_calls", _("An id is repeated."))
    for number, call in enumerate(bundle.model_calls):
        is_whole = {"model", "max_tokens"} <= set(call.parameters)
        _require(is_whole, f"model_calls.{number}.parameters", _("It lacks model or max_tokens."))


def _ids(message: Message, kind: str, key: str) -> list[str]:
    return sorted(block[key] for block in message.sent_blocks if block["type"] == kind)
