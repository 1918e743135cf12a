from django.contrib import admin
from django.http import HttpRequest

from chatapp.admin.base import LogAdmin
from chatapp.models import Rating


@admin.register(Rating)
class RatingAdmin(LogAdmin):
    list_filter = ("is_good", "rated_at")

    def has_view_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return request.user.has_perm("chatapp.view_conversation")

    def has_delete_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False
