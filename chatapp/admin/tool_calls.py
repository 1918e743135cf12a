"""The log of tool calls, and its CSV export."""

from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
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
from chatapp.admin.csv_export import ExportingAdmin
from chatapp.admin.filters import DurationFilter, FailureFilter, SameErrorFilter, SourceFilter
from chatapp.db import indexing
from chatapp.models import AccessRecord, Conversation, ModelCall, ToolCall, search
from chatapp.render.transcript import links, trace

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
class ToolCallAdmin(ExportingAdmin, CallsAdmin):
    csv_name = "tool-calls.csv"
    csv_columns = _CSV_COLUMNS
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
        by_id = (
            Q(tool_use_id=term)
            | Q(message__in=responses)
            | Q(conversation__in=Conversation.tree_of(*conversation_ids(term)))
        )
        if ToolCall.objects.filter(by_id).exists():
            return queryset.filter(by_id), False
        # The chat shows only the end of a toolUseId, and a call's words are indexed only once it has ended.
        by_ending = ToolCall.objects.filter(tool_use_id__endswith=term.lstrip("…")).values("pk")
        found = Q(pk__in=by_ending) | Q(name=term)
        terms = search.terms_in(term)
        if terms:
            found |= Q(pk__in=indexing.matching(terms).values("call"))
        return queryset.filter(found), False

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
