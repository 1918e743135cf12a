"""The logs, in the Django admin."""

from django.contrib import admin
from django.utils.translation import gettext_lazy as _

from chatapp.admin import (
    assistants,
    audit,
    checks,
    conversations,
    invitations,
    model_calls,
    overview,
    ratings,
    tool_calls,
    tools,
    trials,
    users,
)

__all__ = [
    "assistants",
    "audit",
    "checks",
    "conversations",
    "invitations",
    "model_calls",
    "overview",
    "ratings",
    "tool_calls",
    "tools",
    "trials",
    "users",
]

admin.site.site_header = admin.site.site_title = _("Tooltrail admin")
admin.site.enable_nav_sidebar = False  # The logs need the width.
