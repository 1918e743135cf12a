"""Tool calls as CSV that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import AsyncIterator

from asgiref.sync import sync_to_async
from django.db.models import QuerySet
from django.db.models.functions import Left
from django.http import StreamingHttpResponse

from chatapp.files.spreadsheets import BOM, LONGEST_CELL, as_text
from chatapp.models import ToolCall

BATCH = 500
_COLUMNS = {
    "toolUseId": "tool_use_id",
    "tool": "name",
    "state": "state",
    "seconds": "seconds",
    "user": "conversation__owner__username",
    "conversation": "conversation",
    "requested": "created_at",
    "started": "started_at",
    "changed_by_a_person": "origin",
    "decided_by": "decided_by",
    "input": "input_head",
    "result": "result_head",
    "went_to_the_background": "background_at",
    "imported": "is_imported",
}


def respond(calls: QuerySet[ToolCall]) -> StreamingHttpResponse:
    heads = {f"{name}_head": Left(name, LONGEST_CELL + 1) for name in ("input", "result")}
    rows = calls.annotate(**heads).order_by("pk").values_list("pk", *_COLUMNS.values())

    def batch(after: int) -> tuple[int, str]:
        file, last = io.StringIO(), 0
        for last, *values in rows.filter(pk__gt=after)[:BATCH]:  # noqa: B007
            csv.writer(file, quoting=csv.QUOTE_ALL).writerow(map(as_text, values))
        return last, file.getvalue()

    async def lines() -> AsyncIterator[str]:
        yield BOM + ",".join(_COLUMNS) + "\r\n"
        last, text = await sync_to_async(batch)(0)
        while text:
            yield text
            last, text = await sync_to_async(batch)(last)

    headers = {"Content-Disposition": 'attachment; filename="tool-calls.csv"'}
    return StreamingHttpResponse(lines(), "text/csv; charset=utf-8", headers=headers)
