"""Users' daily limits. In a site they have a list of their own, since the users' pages are the site's."""

from django.contrib import admin

from chatapp import users
from chatapp.admin.base import site
from chatapp.admin.conflicts import EditableAdmin
from chatapp.models import Allowance


@admin.register(Allowance, site=site)
class AllowanceAdmin(EditableAdmin):
    list_display = ("user", "dollars", "tokens")
    raw_id_fields = ("user",)
    search_fields = (users.name_lookup("user"),)
