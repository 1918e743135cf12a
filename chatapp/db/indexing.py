"""Indexing the messages and calls that runs have only marked, so that no turn waits for their words."""

from contextlib import suppress
from typing import Any

from django.db import DatabaseError
from django.db.models import Q, QuerySet
from django.db.models.functions import Length

from chatapp.db.batches import batches, short_transaction
from chatapp.db.transactions import locked
from chatapp.models import Message, SearchEntry, ToolCall

_DUE = Q(needs_indexing=True, conversation__erase_at=None)
_VERSION = ("pk", "ended_at", "result_size")  # Of a call. A late result changes it.


def matching(terms: list[str]) -> QuerySet[SearchEntry]:
    """`SearchEntry.matching`, with nothing that is stored left out."""
    with suppress(DatabaseError):  # With a full disk, what is indexed can still be searched.
        catch_up()
    return SearchEntry.matching(terms)


def catch_up() -> None:
    """The server calls this every few seconds."""
    due = [(pk, 0, size) for pk, size in Message.objects.filter(_DUE).values_list("pk", Length("blocks"))]
    due += ToolCall.objects.filter(_DUE).values_list("message", "pk", "result_size")
    for batch in batches(sorted(due), size_of=lambda row: row[2]):
        message_ids = [message_id for message_id, call_id, _size in batch if not call_id]
        call_ids = [call_id for _message_id, call_id, _size in batch]
        _index(
            Message.objects.filter(_DUE, pk__in=message_ids), ToolCall.objects.filter(_DUE, pk__in=call_ids)
        )


def _index(messages: QuerySet[Message], calls: QuerySet[ToolCall]) -> None:
    """Megabytes take seconds, so the words are found before the transaction."""
    by_message = {message.pk: SearchEntry.of(message) for message in messages.all()}
    by_call = {(call.pk, call.ended_at, call.result_size): SearchEntry.of(call) for call in calls.all()}
    with short_transaction():
        # Another caller may have indexed some meanwhile, and a late result may have replaced a call's.
        message_ids = [pk for pk in _free(messages).values_list("pk", flat=True) if pk in by_message]
        unchanged = [version for version in _free(calls).values_list(*_VERSION) if version in by_call]
        call_ids = [version[0] for version in unchanged]
        Message.objects.filter(pk__in=message_ids).update(needs_indexing=False)
        ToolCall.objects.filter(pk__in=call_ids).update(needs_indexing=False)
        SearchEntry.objects.filter(call__in=call_ids).delete()
        entries = [by_message[pk] for pk in message_ids] + [by_call[version] for version in unchanged]
        entries.sort(key=lambda each: (each.message_id, each.call_id or 0))  # Hits are listed by these ids.
        SearchEntry.objects.bulk_create(entries)


def _free(rows: QuerySet[Any]) -> QuerySet[Any]:
    """A row that a run is writing stays due. Waiting for it could deadlock with that run."""
    return locked(rows, of=["self"], no_key=True, skip_locked=True)
