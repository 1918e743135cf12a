from typing import Any

from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.models import User
from django.http import HttpRequest

from chatapp.models import Conversation

admin.site.unregister(User)


@admin.register(User)
class UserAdmin(auth_admin.UserAdmin):  # type: ignore[type-arg]
    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Django would list every message, to someone who may not be allowed to read them."""
        count, name = (
            Conversation.objects.filter(owner__in=objs).count(),
            Conversation._meta.verbose_name_plural,
        )
        lacking = {name} if count and not request.user.has_perm("chatapp.delete_conversation") else set()
        return (
            [str(user) for user in objs],
            {User._meta.verbose_name_plural: len(objs), name: count},
            lacking,
            [],
        )
