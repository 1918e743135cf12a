"""The logs, in the Django admin."""

from django.contrib import admin
from django.utils.translation import gettext_lazy as _

from chatapp.admin import conversations, invitations, overview, readings, setups, tool_calls, users

__all__ = ["conversations", "invitations", "overview", "readings", "setups", "tool_calls", "users"]

admin.site.site_header = admin.site.site_title = _("Tooltrail admin")
admin.site.enable_nav_sidebar = False  # The logs need the width.
