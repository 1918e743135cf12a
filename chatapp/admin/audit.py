from django.contrib import admin

from chatapp.admin.base import LogAdmin
from chatapp.models import AccessRecord


@admin.register(AccessRecord)
class AccessRecordAdmin(LogAdmin):
    list_display = ("at", "reader", "owner", "conversation_id", "address")
    list_filter = ("at", "owner", "reader")
    ordering = ("-pk",)
    search_fields = ("reader", "owner", "address")
