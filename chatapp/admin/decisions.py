"""The record of approvals. Nobody edits or deletes one here."""

from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from chatapp.admin.base import preformatted, site
from chatapp.admin.csv_export import ExportingAdmin
from chatapp.models import Decision
from chatapp.render.transcript import trace


class PersonFilter(admin.SimpleListFilter):
    title = _("person")
    parameter_name = "person"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        requesters = Decision.objects.values_list("requester_name", flat=True).distinct()
        approvers = (
            Decision.objects.exclude(approver_name="").values_list("approver_name", flat=True).distinct()
        )
        return [(name, name) for name in sorted({*requesters, *approvers})]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Decision]) -> QuerySet[Decision]:
        name = self.value()
        if not name:
            return queryset
        return queryset.filter(Q(requester_name=name) | Q(approver_name=name))


@admin.register(Decision, site=site)
class DecisionAdmin(ExportingAdmin):
    list_display = ("what", "tool", "requester_name", "approver_name", "verdict", "call_state", "asked_at")
    list_filter = ("verdict", "tool", PersonFilter, "asked_at")
    date_hierarchy = "asked_at"
    search_fields = ("summary", "tool", "requester_name", "approver_name", "tool_use_id")
    ordering = ("-pk",)
    actions = None
    fields = (
        *("summary", "tool", "input_text", "is_edited", "ran_before_at", "about_name"),
        *("requester_name", "group_name", "permission"),
        *("verdict", "approver_name", "reason", "call_state"),
        *("asked_at", "expires_at", "decided_at", "ended_at", "tool_use_id", "conversation_id"),
    )
    csv_name = "decisions.csv"
    csv_columns = {
        "tool": "tool",
        "summary": "summary",
        "input": "input_head",
        "about": "about_name",
        "requester": "requester_name",
        "group": "group_name",
        "permission": "permission",
        "verdict": "verdict",
        "approver": "approver_name",
        "reason": "reason_head",
        "call_ended_as": "call_state",
        "asked": "asked_at",
        "expires": "expires_at",
        "decided": "decided_at",
        "ended": "ended_at",
        "toolUseId": "tool_use_id",
        "conversation": "conversation_id",
        "input_edited": "is_edited",
        "ran_before": "ran_before_at",
    }

    @admin.display(description=_("summary"), ordering="summary")
    def what(self, decision: Decision) -> str:
        return str(decision)

    @admin.display(description=_("input"))
    def input_text(self, decision: Decision) -> str:
        return preformatted(trace.pretty(decision.input))
