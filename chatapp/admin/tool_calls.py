from typing import Any

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.core.exceptions import BadRequest, PermissionDenied
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from chatapp.admin import spreadsheet
from chatapp.admin.base import LogAdmin, preformatted
from chatapp.claude.blocks import to_json
from chatapp.models import AccessRecord, Conversation, ModelCall, ToolCall
from chatapp.render import links, trace


class DurationFilter(admin.SimpleListFilter):
    title = _("duration")
    parameter_name = "slower_than"
    SECONDS = ("0.1", "1", "10", "60")

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [(seconds, _("over %s") % trace.duration(float(seconds))) for seconds in self.SECONDS]

    def queryset(self, request: HttpRequest, queryset: QuerySet[ToolCall]) -> QuerySet[ToolCall]:
        return (
            queryset.filter(seconds__gt=float(self.value() or 0))
            if self.value() in self.SECONDS
            else queryset
        )


@admin.register(ToolCall)
class ToolCallAdmin(LogAdmin):
    list_display = ("tool_use_id", "name", "outcome", "duration", "user", "created_at", "place")
    list_filter = ("state", "name", DurationFilter, "conversation__owner", "created_at", "origin")
    ordering = ("-pk",)
    records_searches = True
    search_fields = ("tool_use_id",)
    search_help_text = _("Searches toolUseIds, request ids, tools, inputs and results.")
    actions = None
    fields = (
        *(
            "tool_use_id",
            "name",
            "state",
            "user",
            "place",
            "created_at",
            "started_at",
            "background_at",
            "duration",
        ),
        *("origin", "request_id", "decided_by", "decided_at", "input_text", "result_text", "traceback_text"),
    )

    def get_queryset(self, request: HttpRequest) -> QuerySet[ToolCall]:
        # There are seldom any, and a join would make each count of 200,000 calls take half a second.
        hidden = list(Conversation.with_hidden.exclude(erase_at=None).values_list("pk", flat=True))
        calls = super().get_queryset(request).exclude(conversation__in=hidden)
        return calls.select_related("conversation__owner").defer("input", "result", "traceback", "outputs")

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[ToolCall], search_term: str
    ) -> tuple[QuerySet[ToolCall], bool]:
        term = search_term.strip()
        if not term:
            return queryset, False
        responses = ModelCall.objects.filter(request_id=term).values("response")
        by_id = Q(tool_use_id=term) | Q(message__in=responses)
        if ToolCall.objects.filter(by_id).exists():  # An index answers this. The rest reads every row.
            return queryset.filter(by_id), False
        found = Q(tool_use_id__icontains=term) | Q(name=term) | Q(result__icontains=term)
        for spelling in {term, to_json(term)[1:-1]}:  # In an input, quotes and backslashes are escaped.
            found |= Q(input__icontains=spelling)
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
        AccessRecord.record(request, None)
        return spreadsheet.respond(calls)

    def render_change_form(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        AccessRecord.record(request, kwargs["obj"].conversation)
        return super().render_change_form(request, *args, **kwargs)

    def has_delete_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False

    @admin.display(description=_("state"), ordering="state")
    def outcome(self, call: ToolCall) -> str:
        return ", ".join(str(each) for each in (call.get_state_display(), call.get_origin_display()) if each)

    @admin.display(description=_("request id"))
    def request_id(self, call: ToolCall) -> str | None:
        return ModelCall.objects.filter(response=call.message_id).values_list("request_id", flat=True).first()

    @admin.display(description=_("duration"), ordering="seconds")
    def duration(self, call: ToolCall) -> str | None:
        return None if call.seconds is None else trace.duration(call.seconds)

    @admin.display(description=_("user"))
    def user(self, call: ToolCall) -> str:
        return str(call.conversation.owner)

    @admin.display(description=_("conversation"))
    def place(self, call: ToolCall) -> str:
        url = reverse("admin:chatapp_conversation_change", args=[call.conversation_id])
        return format_html('<a href="{}{}">{}</a>', url, links.to_call(call), call.conversation)

    @admin.display(description=_("input"))
    def input_text(self, call: ToolCall) -> str:
        return preformatted(trace.pretty(call.input))

    @admin.display(description=_("result"))
    def result_text(self, call: ToolCall) -> str:
        return preformatted(call.result)

    @admin.display(description=_("traceback"))
    def traceback_text(self, call: ToolCall) -> str:
        return preformatted(call.traceback)
