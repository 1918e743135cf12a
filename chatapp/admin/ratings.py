"""Users' ratings of answers. Each opens at its turn."""

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import URLPattern, reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from chatapp.admin.base import LogAdmin, without_hidden
from chatapp.admin.filters import AssistantFilter
from chatapp.models import Rating
from chatapp.render import links


@admin.register(Rating)
class RatingAdmin(LogAdmin):
    list_display = ("place", "is_good", "comment", "user", "rated_at")
    list_display_links = None
    list_filter = (
        *("is_good", ("comment", admin.EmptyFieldListFilter), AssistantFilter, "rated_at"),
        ("conversation__owner", admin.RelatedOnlyFieldListFilter),
    )
    ordering = ("-rated_at",)
    search_fields = ("comment", "conversation__owner__username")
    search_help_text = _("Searches comments and user names.")
    actions = None
    owner_path, lists_content = "conversation__owner", True

    def get_urls(self) -> list[URLPattern]:
        return [each for each in super().get_urls() if each.name == "chatapp_rating_changelist"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Rating]:
        ratings = without_hidden(Rating.objects.all())
        return ratings.select_related("conversation__owner", "message").defer("message__blocks")

    def has_view_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return request.user.has_perm("chatapp.view_conversation")

    def has_delete_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False

    @admin.display(description=_("conversation"))
    def place(self, rating: Rating) -> str:
        url = reverse("admin:chatapp_conversation_change", args=[rating.conversation_id])
        # The branch is the rated one, since a turn that ends in results has a version for each of them.
        link = links.to_message(rating.message_id, shown_in=rating.message.shown_in)
        return format_html('<a href="{}{}">{}</a>', url, link, rating.conversation)

    @admin.display(description=_("user"), ordering="conversation__owner__username")
    def user(self, rating: Rating) -> str:
        return str(rating.conversation.owner)
