"""The log of conversations, and the record of who has read them."""

from typing import Any

from django.contrib import admin
from django.db import transaction
from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.utils.text import smart_split
from django.utils.translation import gettext_lazy as _

from chatapp import users
from chatapp.admin.base import LogAdmin, conversation_ids, link_to_log, site, untitled
from chatapp.conversations import deletion
from chatapp.db import indexing
from chatapp.db.transactions import snapshot
from chatapp.exchange.exporting import FORMATS
from chatapp.models import AccessRecord, Conversation, ModelCall, Run, ToolCall, search
from chatapp.render import transcript
from chatapp.render.http import number_in
from chatapp.render.transcript import links
from chatapp.render.viewer import ADMIN


class TroubleFilter(admin.SimpleListFilter):
    title = _("what happened")
    parameter_name = "happened"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [
            ("calls", _("Tools were called")),
            ("tool_error", _("A tool call failed")),
            ("run_failed", _("A run failed")),
            ("unfinished", _("A run is unfinished")),
        ]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Conversation]) -> QuerySet[Conversation]:
        calls = ToolCall.objects.filter(conversation=OuterRef("pk"))
        runs = Run.objects.filter(conversation=OuterRef("pk"))
        found = {
            "calls": calls,
            "tool_error": calls.filter(state__in=ToolCall.FAILED),
            "run_failed": runs.filter(state=Run.State.FAILED),
            "unfinished": runs.filter(state__in=Run.UNFINISHED),
        }.get(self.value() or "")
        if found is None:
            return queryset
        return _with_parents(queryset, Q(Exists(found)))


@admin.register(Conversation, site=site)
class ConversationAdmin(LogAdmin):
    list_display = ("title", "owner", "call_count", "created_at", "updated_at")
    list_filter = (TroubleFilter, "updated_at", ("owner", admin.RelatedOnlyFieldListFilter))
    list_select_related = ("owner",)
    ordering = ("-updated_at",)
    owner_path = "owner"
    search_fields = ("title",)
    search_help_text = _(
        "Searches titles, users, messages and tool calls, and the ids of conversations, calls and requests."
    )
    fields = (("owner", "created_at", "updated_at"),)

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return [*self.fields, "about_name"] if obj and obj.about else self.fields

    def get_queryset(self, request: HttpRequest) -> Any:
        calls = ToolCall.objects.filter(conversation=OuterRef("pk")).values("conversation")
        count = Subquery(calls.annotate(count=Count("*")).values("count"))
        return super().get_queryset(request).exclude(leaf=None).annotate(call_count=count)

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Conversation], search_term: str
    ) -> tuple[QuerySet[Conversation], bool]:
        queryset = queryset.filter(parent=None)  # A sub-agent is found through its chat.
        known = Conversation.objects.filter(pk__in=conversation_ids(search_term))
        if known:
            return _with_parents(queryset, Q(pk__in=known)), False
        for part in list(smart_split(search_term))[: search.MOST_TERMS]:
            queryset = _with_parents(queryset, _search_condition(part.strip('"')))
        return queryset, False

    @admin.display(description=_("tool calls"))
    def call_count(self, conversation: Any) -> int:
        return conversation.call_count or 0

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponse:
        conversation = kwargs["obj"]
        AccessRecord.record(request, conversation)
        with snapshot():
            conversation.refresh_from_db()
            context["branch"] = conversation.branch(_leaf_asked_for(request, conversation))
            context["transcript"] = transcript.still(context["branch"], ADMIN)
        # A rating's link shows the later turns too, but another assistant may have answered those.
        rated = conversation.ratings.filter(message=number_in(request.GET.get("message")) or 0).first()
        context["check_leaf_id"] = rated.message_id if rated else context["branch"].leaf_id
        context["export_formats"] = FORMATS
        if conversation.parent_call:
            context["parent_link"] = link_to_log(conversation.root, links.to_call(conversation.parent_call))
        return super().render_change_form(request, context, *args, **kwargs)

    def has_delete_permission(self, request: HttpRequest, obj: object = None) -> bool:
        is_sub_agent = isinstance(obj, Conversation) and obj.parent_id  # It goes only with its chat.
        return request.user.has_perm("chatapp.delete_conversation") and not is_sub_agent

    def delete_model(self, request: HttpRequest, obj: Conversation) -> None:
        self.delete_queryset(request, Conversation.objects.filter(pk=obj.pk))

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Conversation]) -> None:
        ids = list(queryset.values_list("pk", flat=True))
        transaction.on_commit(lambda: deletion.delete(ids))  # Outside the admin's one long transaction.

    def log_deletions(self, request: HttpRequest, queryset: Any) -> Any:
        return super().log_deletions(request, [untitled(each.pk) for each in queryset])  # type: ignore[arg-type]

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """A conversation goes whole, though nobody may delete a single call from it."""
        return [str(each) for each in objs], {Conversation._meta.verbose_name_plural: len(objs)}, set(), []


def _with_parents(chats: QuerySet[Conversation], condition: Q) -> QuerySet[Conversation]:
    """Those that meet it, or have a sub-agent that does."""
    sub_agents = Conversation.objects.filter(condition, parent__isnull=False)
    return chats.filter(condition | Q(pk__in=sub_agents.values("parent")))


def _search_condition(text: str) -> Q:
    found = Q(title__icontains=text) | Q(**{f"{users.name_lookup('owner')}__icontains": text})
    found |= Q(pk__in=ModelCall.objects.filter(request_id=text).values("conversation"))
    found |= Q(pk__in=ToolCall.objects.filter(tool_use_id=text).values("conversation"))
    terms = search.terms_in(text)
    if terms:
        found |= Q(pk__in=indexing.matching(terms).values("conversation"))
        # The index has no usernames, and no titles.
        titles = Conversation.objects.values_list("pk", "title")
        found |= Q(pk__in=[pk for pk, title in titles if search.holds_all(title, terms)])
        owners = users.names(Conversation.objects.values("owner"))
        found |= Q(owner__in=[pk for pk, name in owners.items() if search.holds_all(name, terms)])
    return found


def _leaf_asked_for(request: HttpRequest, conversation: Conversation) -> int | None:
    """A branch through `?call=` or `?message=`: the current one if it will do, else the newest."""
    messages = conversation.messages
    call = number_in(request.GET.get("call"))
    if call:
        holders = messages.filter(results=call) or messages.filter(tool_calls=call)
    else:
        holders = messages.filter(pk=number_in(request.GET.get("message")) or 0)
    ids = sorted(each.pk for each in holders)
    if not ids or conversation.branch().messages().filter(pk__in=ids).exists():
        return conversation.leaf_id
    return conversation.latest_leaf_under(ids[0])


@admin.register(AccessRecord, site=site)
class AccessRecordAdmin(LogAdmin):
    list_display = ("at", "reader", "owner", "conversation_id", "address")
    list_filter = ("at", "owner", "reader")
    ordering = ("-pk",)
    search_fields = ("reader", "owner", "address")
