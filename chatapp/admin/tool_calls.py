from typing import Any

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.core.exceptions import BadRequest, PermissionDenied
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import URLPattern, path
from django.utils.translation import gettext_lazy as _

from chatapp.admin import calls_csv
from chatapp.admin.base import (
    CallsAdmin,
    conversation_ids,
    link_to_log,
    preformatted,
    without_hidden,
)
from chatapp.admin.filters import DurationFilter, FailureFilter, SameErrorFilter, SourceFilter
from chatapp.models import AccessRecord, ModelCall, SearchEntry, ToolCall, search
from chatapp.render.transcript import links, trace


@admin.register(ToolCall)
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
        *("tool_use_id", "name", "outcome", "user", "place"),
        *("created_at", "started_at", "background_at", "duration"),
        *("request_id", "decided_by", "decided_at", "input_text", "result_text", "traceback_text"),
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
        if terms := search.terms_in(term):
            found |= Q(pk__in=SearchEntry.matching(terms).values("call"))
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
        return calls_csv.respond(calls)

    def render_change_form(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        AccessRecord.record(request, kwargs["obj"].conversation)
        return super().render_change_form(request, *args, **kwargs)

    @admin.display(description=_("state"), ordering="state")
    def outcome(self, call: ToolCall) -> str:
        marks = call.get_state_display(), call.is_imported and _("imported"), call.get_origin_display()
        return ", ".join(str(each) for each in marks if each)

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
