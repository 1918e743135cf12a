"""The admin site's look and login, and its pages for users, groups and invitations."""

import importlib
from typing import Any

from allauth.account.decorators import secure_admin_login
from allauth.account.models import EmailAddress
from allauth.socialaccount import admin as social_admin
from allauth.socialaccount.models import SocialAccount, SocialApp, SocialToken
from django.contrib import admin, messages
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.forms import AdminPasswordChangeForm, AdminUserCreationForm, UserChangeForm
from django.contrib.auth.models import Group, User
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse_lazy
from django.utils.translation import gettext_lazy as _

from chatapp.admin.base import ModelAdmin, show_link
from chatapp.admin.conflicts import ConflictForm, EditableAdmin
from chatapp.admin.overview import OverviewAdmin
from chatapp.conf import config
from chatapp.conversations import deletion
from chatapp.models import Allowance, ApiToken, Conversation, Invitation, Overview
from chatapp.standalone import revocation
from chatapp.standalone.accounts import DistinctUsername, reset_path, try_to_mail


def front_page(request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
    overview = OverviewAdmin(Overview, admin.site)
    if overview.has_view_permission(request):
        return overview.page(request)
    return admin.AdminSite.index(admin.site, request, extra_context)


admin.site.site_header = admin.site.site_title = _("Tooltrail admin")
admin.site.site_url = reverse_lazy("tooltrail:new-conversation")  # type: ignore[assignment]
admin.site.index = front_page  # type: ignore[method-assign, assignment]
admin.site.enable_nav_sidebar = False  # The logs need the width.
# The admin's own login form has no rate limit, so it hands over to allauth's.
admin.site.login = secure_admin_login(admin.site.login)  # type: ignore[method-assign]

importlib.import_module("allauth.account.admin")
# allauth's own pages would offer a second, confusing way to set up what the environment does.
admin.site.unregister([EmailAddress, SocialApp, SocialToken])
admin.site.unregister(Allowance)  # Here it is on its user's page.
admin.site.unregister([User, Group, SocialAccount])  # They are registered anew below.


@admin.register(Group)
class GroupAdmin(EditableAdmin, auth_admin.GroupAdmin):
    pass


@admin.register(SocialAccount)
class SocialAccountAdmin(EditableAdmin, social_admin.SocialAccountAdmin):  # type: ignore[misc]
    pass


class AllowanceInline(admin.StackedInline):  # type: ignore[type-arg]
    model = Allowance
    form = ConflictForm


class TokenInline(admin.TabularInline):  # type: ignore[type-arg]
    """Whoever may change a user may revoke their tokens. Nobody makes or reads one here."""

    model = ApiToken
    form = ConflictForm
    fields = readonly_fields = ("created_at", "used_at")
    max_num = 0

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.has_perm("auth.change_user")

    has_view_permission = has_delete_permission = has_change_permission


class AddUserForm(DistinctUsername, AdminUserCreationForm):  # type: ignore[type-arg]
    pass


class ChangeUserForm(DistinctUsername, ConflictForm, UserChangeForm):  # type: ignore[type-arg]
    pass


class ResetForm(revocation.Revoking, AdminPasswordChangeForm):  # type: ignore[type-arg]
    pass


@admin.register(User)
class UserAdmin(EditableAdmin, auth_admin.UserAdmin):  # type: ignore[type-arg]
    add_form = AddUserForm
    form = ChangeUserForm
    change_password_form = ResetForm
    list_display = ("username", "email", "first_name", "last_name", "is_active", "is_staff")
    readonly_fields = ("last_login",)  # Or each sign-in would be a conflict.
    actions = ("make_reset_link",)

    def get_inlines(self, request: HttpRequest, obj: User | None) -> Any:
        if obj and obj.tooltrail_api_tokens.exists():
            return [AllowanceInline, TokenInline]
        return [AllowanceInline]

    @admin.action(description=_("Make a link to reset the password"), permissions=["change"])
    def make_reset_link(self, request: HttpRequest, users: QuerySet[User]) -> None:
        for user in users:
            words = _("For %s. It works once, within three days:") % user
            show_link(request, words, reset_path(user))
            self.log_change(request, user, "Made a link to reset the password.")

    def delete_model(self, request: HttpRequest, obj: User) -> None:
        self.delete_queryset(request, User.objects.filter(pk=obj.pk))

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[User]) -> None:
        users = User.objects.filter(pk__in=list(queryset.values_list("pk", flat=True)))

        def delete() -> None:
            deletion.delete(list(Conversation.objects.filter(owner__in=users).values_list("pk", flat=True)))
            users.delete()

        transaction.on_commit(delete)  # Outside the admin's one long transaction.

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Django would list every message, to someone who may not be allowed to read them."""
        count = Conversation.objects.filter(owner__in=objs, parent=None).count()
        name = Conversation._meta.verbose_name_plural
        lacking = set()
        if count and not request.user.has_perm("chatapp.delete_conversation"):
            lacking.add(name)
        counts = {User._meta.verbose_name_plural: len(objs), name: count}
        return [str(user) for user in objs], counts, lacking, []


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
        if config().mail and obj.email:
            invitation = str(_("You are invited to Tooltrail. Make your account here:"))
            if try_to_mail(
                obj.email, str(_("Your invitation to Tooltrail")), invitation, obj.get_absolute_url()
            ):
                words = _("This link was mailed to %s. It works once:") % obj.email
            else:
                messages.warning(request, _("The mail could not be sent. The server's log has the cause."))
        show_link(request, words, obj.get_absolute_url())
        return redirect("admin:chatapp_invitation_changelist")
