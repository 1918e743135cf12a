"""The rows behind the Overview's costs. Each opens at What Claude was sent."""

from typing import Any

from django.contrib import admin
from django.db.models import F, Q, QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from chatapp.admin.base import CallsAdmin, conversation_ids, link_to_log, site, without_hidden
from chatapp.admin.figures import Elapsed
from chatapp.admin.filters import (
    AssistantFilter,
    ConversationFilter,
    FailureFilter,
    SameErrorFilter,
    SourceFilter,
)
from chatapp.models import Conversation, ModelCall
from chatapp.render.transcript import links
from chatapp.render.usage import Total, count


@admin.register(ModelCall, site=site)
class ModelCallAdmin(CallsAdmin):
    list_display = (
        "call",
        "model",
        "outcome",
        "duration",
        "tokens",
        "dollars",
        "owner",
        "started_at",
        "place",
    )
    list_display_links = None
    list_filter = (
        SameErrorFilter,
        ConversationFilter,
        FailureFilter,
        "model",
        AssistantFilter,
        "owner",
        "started_at",
        SourceFilter,
    )
    list_select_related = ()
    owner_path = "owner"
    search_fields = ("request_id",)
    search_help_text = _("Searches the ids of conversations and requests.")
    view_permissions = ("chatapp.view_conversation",)
    is_list_only = True

    def get_queryset(self, request: HttpRequest) -> Any:
        calls = without_hidden(super().get_queryset(request)).defer("parameters", "omissions", "container")
        return calls.annotate(seconds=Elapsed()).prefetch_related("owner", "conversation")

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[ModelCall], search_term: str
    ) -> tuple[QuerySet[ModelCall], bool]:
        term = search_term.strip()
        if not term:
            return queryset, False
        return queryset.filter(
            Q(request_id=term) | Q(conversation__in=Conversation.tree_of(*conversation_ids(term)))
        ), False

    @admin.display(description=_("request id"))
    def call(self, call: ModelCall) -> str:
        url = reverse("tooltrail:model-call", args=[call.pk])
        return format_html('<a href="{}">{}</a>', url, call.request_id or f"#{call.pk}")

    @admin.display(description=_("state"))
    def outcome(self, call: ModelCall) -> str:
        marks = [call.failure or call.stop_reason]
        if call.is_imported:
            marks.append(str(_("imported")))
        return ", ".join(filter(None, marks))

    @admin.display(description=_("Tokens"))
    def tokens(self, call: ModelCall) -> str:
        return count(Total.of([call]).tokens)

    @admin.display(description=_("Cost"), ordering=F("cost").asc(nulls_first=True))
    def dollars(self, call: ModelCall) -> str:
        return Total.of([call]).cost

    @admin.display(description=_("conversation"))
    def place(self, call: ModelCall) -> str:
        return link_to_log(call.conversation, links.to_message(call.leaf_id))
