"""Tooltrail's own format, which holds a whole conversation: every branch, call, timing and file."""

import base64
import contextlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from django.db.models import Model
from django.utils import timezone
from django.utils.translation import gettext as _
from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from chatapp import waits
from chatapp.claude import media
from chatapp.claude.blocks import Json
from chatapp.exchange import output_records, records, validation
from chatapp.exchange.bundle import Bundle, Unreadable
from chatapp.models import Conversation, Ending, Message, ModelCall, Prompt, Run, ToolCall, Wait, stored_files
from chatapp.waits.question import Question
from chatapp.waits.server_question import ServerQuestion, answered

_PIECE = 3 * 2**16  # Bytes. With a multiple of three, the pieces' base64 needs no padding between them.
_RECORDS: dict[str, type[records.Record]] = {
    "messages": records.MessageRecord,
    "tool_calls": records.ToolCallRecord,
    "runs": records.RunRecord,
    "prompts": records.PromptRecord,
    "model_calls": records.ModelCallRecord,
}


def dump(conversation: Conversation, tracebacks: bool) -> str:
    hashes: set[str] = set()
    document = {
        "format": "tooltrail",
        "version": records.VERSION,
        **_contents(conversation, tracebacks, hashes),
    }
    if conversation.has_sub_agents:
        call_ids = conversation.tool_calls.order_by("pk").values_list("pk", flat=True)
        indexes: dict[int | None, int] = {pk: index for index, pk in enumerate(call_ids)}
        document["sub_agents"] = [
            {"call": indexes[each.parent_call_id], **_contents(each, tracebacks, hashes)}
            for each in conversation.sub_agents.order_by("parent_call")
        ]
    files = []
    for hash_ in sorted(hashes):
        with contextlib.suppress(FileNotFoundError):  # The block still names it, as it does here.
            files.append(stored_files.read(conversation.root_id, hash_))
    return as_json(document, files)


def _contents(conversation: Conversation, tracebacks: bool, hashes: set[str]) -> Json:
    """The files that it names are added to `hashes`."""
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

    waits.load_for(rows["tool_calls"])
    told_by_a_run = {run.head_id for run in rows["runs"] if run.ended_at and run.reason}

    def fields(row: Model, record: type[records.Record]) -> Json:
        values = _kept_another_way(row, told_by_a_run)
        for name in record.model_fields:
            if name not in record.references and name not in values:
                values[name] = getattr(row, name)
        ids = {name: getattr(row, f"{record.stored_as.get(name, name)}_id") for name in record.references}
        links = {name: indexes[to].get(ids[name]) for name, to in record.references.items()}
        in_order = {name: values[name] for name in record.model_fields if name in values}
        return {**links, **to_jsonable_python(in_order)}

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
    outputs = [output for call in rows["tool_calls"] for output in call.outputs]
    hashes |= stored_files.held_by(blocks, outputs)
    return {
        "conversation": fields(conversation, records.ConversationRecord),
        **{name: [fields(row, record) for row in rows[name]] for name, record in _RECORDS.items()},
        "results": sorted(
            [indexes["messages"][message], indexes["tool_calls"][call]] for message, call in links
        ),
    }


def _kept_another_way(row: Model, told_by_a_run: set[int]) -> Json:
    """The fields of a row's record that are not simply its own. `_assemble` does the reverse."""
    match row:
        case Message():
            ending = Ending.of(row)
            if ending is None or not ending.reason or row.pk in told_by_a_run:
                return {"notice": {}}
            notice = {"state": ending.state, "reason": ending.reason, "detail": ending.detail}
            return {"notice": {**notice, "options": {"model": ending.model}}}
        case Run() if row.returns_to is not None:
            return {"state": row.public_state, "options": {**row.options, "returns_to": row.returns_to}}
        case Run():
            return {"state": row.public_state}
        case ToolCall():
            answers = [
                {"server": each.server, "question": each.text, "answer": each.said} for each in answered(row)
            ]
            return {"is_question": waits.is_answered_by_a_person(row), "answers": answers}
        case _:
            return {}


def read(data: Json) -> Bundle:
    if data.get("version") != records.VERSION:
        cause = _("This file has format version %s, and this Tooltrail reads version 1.")
        raise Unreadable("version", cause % data.get("version"))
    try:
        document = records.Document.model_validate(data)
    except ValidationError as error:
        fault = error.errors()[0]
        raise Unreadable(".".join(map(str, fault["loc"])), fault["msg"]) from None
    files = [media.Media(data, "") for data in document.files]
    contents = {file.hash: file.data for file in files}
    bundle = _checked(document, contents)
    bundle.files = files
    unused = {index for index, call in enumerate(bundle.tool_calls) if call.is_delegated}
    for number, record in enumerate(document.sub_agents):
        place = f"sub_agents.{number}"
        try:
            own = _checked(record, contents)
        except Unreadable as error:
            raise Unreadable(place, str(error)) from None
        fits = record.call in unused and len(own.runs) == 1 and own.leaf is not None
        fits = fits and not any(call.is_delegated for call in own.tool_calls)
        validation.require(fits, place, _("It doesn't match its call block or its run."))
        unused.remove(record.call)
        bundle.sub_agents.append((bundle.tool_calls[record.call], own))
    return bundle


def _checked(record: records.Contents, files: dict[str, bytes]) -> Bundle:
    bundle = _assemble(record)
    validation.check(bundle)
    for number, call in enumerate(bundle.tool_calls):
        fits = output_records.match_their_files(call.outputs, files)
        validation.require(
            fits, f"tool_calls.{number}.outputs", _("A table or a file doesn't match its content.")
        )
    return bundle


def _assemble(document: records.Contents) -> Bundle:
    bundle = Bundle(Conversation(**_plain(document.conversation)), leaf=document.conversation.leaf)

    def find(place: str, name: str, index: int | None) -> Any:
        found = getattr(bundle, name)
        validation.require(
            index is None or index < len(found),
            place,
            _("It refers to something that doesn't come before it."),
        )
        return None if index is None else found[index]

    for number, message in enumerate(document.messages):
        find(f"messages.{number}.parent", "messages", message.parent)
        is_in_tree = message.parent is None or bundle.messages[message.parent].state in Message.IN_TREE
        validation.require(
            is_in_tree, f"messages.{number}.parent", _("It refers to a message that is on no branch.")
        )
        bundle.add(Message(**_plain(message), ending=_ending(message.notice)), message.parent)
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
        if run.options.pop("returns_to", None) is not None:
            run.returns_to = 0  # The file's id is that of another database's message.
        if run.state in Run.UNFINISHED:  # Version 1 needn't say where such a run stands.
            run.head = find("conversation.leaf", "messages", bundle.leaf)
        elif run.head and run.reason:
            run.head.ending = asdict(Ending(run.state, run.reason, run.detail, run.options["model"]))
    for call, record in zip(bundle.tool_calls, document.tool_calls, strict=True):
        call.result_size = len(call.result)
        call.wait_rows = _waits(call, record)
        call.has_waited = bool(call.wait_rows)
    for message_index, call_index in dict.fromkeys(document.results):
        pair = find("results", "messages", message_index), find("results", "tool_calls", call_index)
        bundle.results.append(pair)
    return bundle


def _plain(record: records.Record) -> Json:
    """The fields that its row has too."""
    others = {*record.references, "notice", "is_question", "answers"}
    return {name: value for name, value in record if name not in others}


def _ending(notice: Json) -> Json:
    if not notice:
        return {}
    return asdict(Ending(notice["state"], notice["reason"], notice["detail"], notice["options"]["model"]))


def _waits(call: ToolCall, record: records.ToolCallRecord) -> list[Wait]:
    """A file holds only those that stay in view once they are over."""
    found = []
    settled_at = call.ended_at or timezone.now()
    if record.is_question:
        found.append(Wait(call=call, kind=Question.name, settled_at=settled_at))
    for each in record.answers:
        wait = Wait(call=call, kind=ServerQuestion.name, settled_at=settled_at)
        wait.request = {"server": each["server"], "question": {"message": each["question"]}}
        wait.response = {"said": each["answer"]}
        found.append(wait)
    return found


def as_json(document: Json, files: Sequence[bytes] | None = None) -> str:
    """`files` become its last key, as a list of base64 strings."""
    text = json.dumps(document, ensure_ascii=False, indent=1)
    if files is None:
        return text + "\n"
    return "".join([text.removesuffix("\n}"), ',\n "files": [', *_base64_pieces(files), "\n ]\n}\n"])


def _base64_pieces(files: Sequence[bytes]) -> Iterator[str]:
    """Encoding 50 MB in one call would stop the server's other threads for about 0.4 s."""
    for number, data in enumerate(files):
        yield ',\n  "' if number else '\n  "'
        for start in range(0, len(data), _PIECE):
            yield base64.b64encode(data[start : start + _PIECE]).decode()
        yield '"'
