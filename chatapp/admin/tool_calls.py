"""The log of tool calls, and its CSV export."""

import csv
import io
from collections.abc import AsyncIterator
from typing import Any

from asgiref.sync import sync_to_async
from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.core.exceptions import BadRequest, PermissionDenied
from django.db.models import Q, QuerySet
from django.db.models.functions import Left
from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.urls import URLPattern, path
from django.utils.translation import gettext_lazy as _

from chatapp import users
from chatapp.admin.base import (
    CallsAdmin,
    conversation_ids,
    link_to_log,
    preformatted,
    site,
    without_hidden,
)
from chatapp.admin.filters import DurationFilter, FailureFilter, SameErrorFilter, SourceFilter
from chatapp.db import indexing
from chatapp.files.spreadsheets import BOM, LONGEST_CELL, as_text
from chatapp.models import AccessRecord, ModelCall, ToolCall, search
from chatapp.render.transcript import links, trace

CSV_BATCH = 500
_CSV_COLUMNS = {
    "toolUseId": "tool_use_id",
    "tool": "name",
    "state": "state",
    "seconds": "seconds",
    "user": users.name_lookup("conversation__owner"),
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


@admin.register(ToolCall, site=site)
class ToolCallAdmin(CallsAdmin):
    list_display = ("tool_use_id", "name", "outcome", "duration", "user", "created_at", "place")
    list_filter = (
        SameErrorFilter,
        FailureFilter,
        "state",
        "name",
        DurationFilter,
        "conversation__owner",
        "created_at",
        SourceFilter,
        "origin",
    )
    owner_path = "conversation__owner"
    search_fields = ("tool_use_id",)
    search_help_text = _(
        "Searches tools, inputs and results, and the ids of conversations, calls and requests."
    )
    fields = (
        "tool_use_id",
        "name",
        "outcome",
        "user",
        "place",
        "created_at",
        "started_at",
        "background_at",
        "duration",
        "request_id",
        "decided_by",
        "decided_at",
        "input_text",
        "result_text",
        "traceback_text",
    )

    def get_queryset(self, request: HttpRequest) -> QuerySet[ToolCall]:
        calls = without_hidden(super().get_queryset(request))
        return calls.select_related("conversation__owner").defer("input", "result", "traceback", "outputs")

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[ToolCall], search_term: str
    ) -> tuple[QuerySet[ToolCall], bool]:
        term = search_term.strip()
        if not term:
            return queryset, False
        responses = ModelCall.objects.filter(request_id=term).values("response")
        by_id = Q(tool_use_id=term) | Q(message__in=responses) | Q(conversation__in=conversation_ids(term))
        if ToolCall.objects.filter(by_id).exists():
            return queryset.filter(by_id), False
        # The chat shows only the end of a toolUseId, and a call's words are indexed only once it has ended.
        by_ending = ToolCall.objects.filter(tool_use_id__endswith=term.lstrip("…")).values("pk")
        found = Q(pk__in=by_ending) | Q(name=term)
        terms = search.terms_in(term)
        if terms:
            found |= Q(pk__in=indexing.matching(terms).values("call"))
        return queryset.filter(found), False

    def get_urls(self) -> list[URLPattern]:
        return [
            path("csv/", self.admin_site.admin_view(self.csv), name="chatapp_toolcall_csv"),
            *super().get_urls(),
        ]

    def csv(self, request: HttpRequest) -> HttpResponseBase:
        if not self.has_view_permission(request):
            raise PermissionDenied
        try:
            calls = self.get_changelist_instance(request).queryset
        except IncorrectLookupParameters as error:
            raise BadRequest from error
        return _csv_response(calls)

    def render_change_form(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        AccessRecord.record(request, kwargs["obj"].conversation)
        return super().render_change_form(request, *args, **kwargs)

    @admin.display(description=_("state"), ordering="state")
    def outcome(self, call: ToolCall) -> str:
        marks = [str(call.get_state_display())]
        if call.is_imported:
            marks.append(str(_("imported")))
        if call.origin:
            marks.append(str(call.get_origin_display()))
        return ", ".join(marks)

    @admin.display(description=_("request id"))
    def request_id(self, call: ToolCall) -> str | None:
        return ModelCall.objects.filter(response=call.message_id).values_list("request_id", flat=True).first()

    @admin.display(description=_("user"))
    def user(self, call: ToolCall) -> str:
        return str(call.conversation.owner)

    @admin.display(description=_("conversation"))
    def place(self, call: ToolCall) -> str:
        return link_to_log(call.conversation, links.to_call(call))

    @admin.display(description=_("input"))
    def input_text(self, call: ToolCall) -> str:
        return preformatted(trace.pretty(call.input))

    @admin.display(description=_("result"))
    def result_text(self, call: ToolCall) -> str:
        return preformatted(call.result)

    @admin.display(description=_("traceback"))
    def traceback_text(self, call: ToolCall) -> str:
        return preformatted(call.traceback)


def _csv_response(calls: QuerySet[ToolCall]) -> StreamingHttpResponse:
    """It is safe to open in a spreadsheet."""
    heads = {f"{name}_head": Left(name, LONGEST_CELL + 1) for name in ("input", "result")}
    rows = calls.annotate(**heads).order_by("pk").values_list("pk", *_CSV_COLUMNS.values())

    def batch_after(last_id: int) -> tuple[int, str]:
        file = io.StringIO()
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        for call_id, *values in rows.filter(pk__gt=last_id)[:CSV_BATCH]:
            writer.writerow(map(as_text, values))
            last_id = call_id
        return last_id, file.getvalue()

    async def lines() -> AsyncIterator[str]:
        yield BOM + ",".join(_CSV_COLUMNS) + "\r\n"
        last_id, text = await sync_to_async(batch_after)(0)
        while text:
            yield text
            last_id, text = await sync_to_async(batch_after)(last_id)

    headers = {"Content-Disposition": 'attachment; filename="tool-calls.csv"'}
    return StreamingHttpResponse(lines(), "text/csv; charset=utf-8", headers=headers)
