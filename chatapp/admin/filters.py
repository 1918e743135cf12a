"""Filters for the lists of calls and ratings. The Overview counts by their rules, and links through them."""

from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.db.models.functions import Left
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from chatapp.admin.base import conversation_ids
from chatapp.models import Assistant, Conversation, DeletedToolCall, Rating, ToolCall
from chatapp.render.http import number_in
from chatapp.render.transcript import trace

COMPARED_CHARACTERS = 200


def failed(model: Any) -> Q:
    if model in (ToolCall, DeletedToolCall):
        return Q(state__in=ToolCall.FAILED)
    return Q(failure__gt="")


def with_error_text(calls: QuerySet[Any]) -> Any:
    """The failed ones, each with the start of its message as `error_text`."""
    field = "result" if calls.model is ToolCall else "error"
    return calls.filter(failed(calls.model)).annotate(error_text=Left(field, COMPARED_CHARACTERS))


def assistant_names() -> dict[int, Any]:
    return {0: _("Default"), **dict(Assistant.objects.values_list("pk", "name"))}


class AssistantFilter(admin.SimpleListFilter):
    title = _("assistant")
    parameter_name = "assistant"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [(str(id_), name) for id_, name in assistant_names().items()]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        assistant_id = number_in(self.value())
        if assistant_id is None:
            return queryset
        if queryset.model is Rating:
            return queryset.filter(message__assistant=assistant_id)
        return queryset.filter(assistant=assistant_id)


class FailureFilter(admin.SimpleListFilter):
    title = _("failure")
    parameter_name = "failed"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [("yes", _("Any failure"))]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if self.value() == "yes":
            return queryset.filter(failed(queryset.model))
        return queryset


class SameErrorFilter(admin.SimpleListFilter):
    """It names a call and not its message, because an access record keeps the address for good."""

    title = _("error")
    parameter_name = "error_of"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        call_id = self.value()
        if not call_id:
            return []
        return [(call_id, _("The same message"))]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> Any:
        example = queryset.model.objects.filter(pk=number_in(self.value()) or 0)
        text = with_error_text(example).values_list("error_text", flat=True)
        return with_error_text(queryset).filter(error_text__in=list(text))


class ConversationFilter(admin.SimpleListFilter):
    title = _("conversation")
    parameter_name = "conversation"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        chosen = self.value()
        return [(chosen, _("This one, with its sub-agents"))] if chosen else []

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(conversation__in=Conversation.tree_of(*conversation_ids(self.value() or "")))


class SourceFilter(admin.SimpleListFilter):
    title = _("source")
    parameter_name = "made"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [("here", _("Made here")), ("elsewhere", _("Imported"))]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        conditions = {"here": queryset.model.MADE_HERE, "elsewhere": Q(is_imported=True)}
        return queryset.filter(conditions.get(self.value() or "", Q()))


class DurationFilter(admin.SimpleListFilter):
    title = _("duration")
    parameter_name = "slower_than"
    SECONDS = ("0.1", "1", "10", "60")

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [(seconds, _("over %s") % trace.duration(float(seconds))) for seconds in self.SECONDS]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if self.value() not in self.SECONDS:
            return queryset
        return queryset.filter(seconds__gt=float(self.value() or 0))
