"""Checks in the admin: saving a conversation as one, and their list."""

from typing import Any
from uuid import UUID

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, path
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from chatapp.admin.base import LogAdmin, site
from chatapp.models import AccessRecord, Check, Conversation
from chatapp.render.http import admin_log_of, number_in
from chatapp.replay import trials


def may_check(request: HttpRequest) -> bool:
    return request.user.has_perms(["chatapp.view_conversation", "chatapp.change_assistant"])


class ChecksAdmin(LogAdmin):
    """Checks and trials are read as logs are, and changed as assistants are."""

    view_permissions = ("chatapp.view_conversation",)

    def has_delete_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return may_check(request)


@admin.register(Check, site=site)
class CheckAdmin(ChecksAdmin):
    list_display = ("title", "checked_assistant", "saved_at")
    list_display_links = None
    list_filter = ("assistant",)
    list_select_related = ("conversation", "assistant")
    fields = ("title", "checked_assistant", "saved_at")

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).filter(conversation__erase_at=None)

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.save_view)
        return [path("save/", view, name="chatapp_check_save"), *super().get_urls()]

    def save_view(self, request: HttpRequest) -> HttpResponse:
        if not may_check(request):
            raise PermissionDenied
        leaf_id = number_in(request.POST.get("leaf")) or 0
        conversation = get_object_or_404(Conversation.objects, messages=leaf_id, parent=None)
        AccessRecord.record(request, conversation)
        try:
            check = trials.save_check(conversation.branch(leaf_id))
        except trials.Unfit as error:
            messages.error(request, str(error))
        else:
            self.log_addition(request, check, [{"added": {}}])
            messages.success(request, _("Saved as a check of %s.") % self.checked_assistant(check))
        return redirect(address_of(conversation.pk, leaf_id))

    @admin.display(description=_("conversation"))
    def title(self, check: Check) -> str:
        address = address_of(check.conversation_id, check.leaf_id)
        return format_html('<a href="{}">{}</a>', address, check.conversation.title)

    @admin.display(description=_("assistant"), ordering="assistant")
    def checked_assistant(self, check: Check) -> str:
        return str(check.assistant or _("the default assistant"))


def address_of(conversation_id: UUID, leaf_id: int) -> str:
    return f"{admin_log_of(conversation_id)}?message={leaf_id}"
