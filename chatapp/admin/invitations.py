from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from chatapp.admin.base import ModelAdmin, show_link
from chatapp.models import Invitation


@admin.register(Invitation)
class InvitationAdmin(ModelAdmin):
    list_display = ("__str__", "email", "expires_at", "places", "uses", "used_by")
    view_on_site = False

    def has_change_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False

    def response_add(
        self, request: HttpRequest, obj: Invitation, post_url_continue: str | None = None
    ) -> HttpResponse:
        """The link is shown once, so that permission to see invitations isn't permission to use them."""
        words = str(_("Send this link to the person. It works once:"))
        if obj.places > 1:
            words = _("Send this link to the class. It works for %d people:") % obj.places
        show_link(request, words, obj.get_absolute_url())
        return redirect("admin:chatapp_invitation_changelist")
