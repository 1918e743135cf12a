from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from chatapp.admin.base import LogAdmin
from chatapp.models import ToolCall
from chatapp.render import trace


@admin.register(ToolCall)
class ToolCallAdmin(LogAdmin):
    list_display = ("tool_use_id", "name", "state", "duration", "user", "created_at", "place")
    list_filter = ("state", "name", "created_at")
    ordering = ("-pk",)
    search_fields = ("tool_use_id", "name")
    fields = (
        *("tool_use_id", "name", "state", "user", "place", "created_at", "started_at", "duration"),
        *("decided_by", "decided_at", "input_text", "result_text", "traceback_text"),
    )

    def get_queryset(self, request: HttpRequest) -> QuerySet[ToolCall]:
        calls = super().get_queryset(request).select_related("conversation__owner")
        return calls.defer("input", "result", "traceback")

    def has_delete_permission(self, request: HttpRequest, obj: object = None) -> bool:
        """Only along with its user: alone, it would leave a hole in a transcript."""
        match = request.resolver_match
        return bool(match and (match.url_name or "").startswith("auth_user_"))

    @admin.display(description=_("duration"), ordering="seconds")
    def duration(self, call: ToolCall) -> str | None:
        return None if call.seconds is None else trace.duration(call.seconds)

    @admin.display(description=_("user"))
    def user(self, call: ToolCall) -> str:
        return str(call.conversation.owner)

    @admin.display(description=_("conversation"))
    def place(self, call: ToolCall) -> str:
        url = reverse("admin:chatapp_conversation_change", args=[call.conversation_id])
        return format_html(
            '<a href="{}#{}">{}</a>', url, trace.anchor(call.message_id, call.index), call.conversation
        )

    @admin.display(description=_("input"))
    def input_text(self, call: ToolCall) -> str:
        return _preformatted(trace.pretty(call.input))

    @admin.display(description=_("result"))
    def result_text(self, call: ToolCall) -> str:
        return _preformatted(call.result)

    @admin.display(description=_("traceback"))
    def traceback_text(self, call: ToolCall) -> str:
        return _preformatted(call.traceback)


def _preformatted(text: str) -> str:
    return format_html('<pre class="value">\n{}</pre>', text)
