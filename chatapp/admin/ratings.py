"""Users' ratings of answers. Each opens at its turn."""

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from chatapp import users
from chatapp.admin.base import LogAdmin, link_to_log, site, without_hidden
from chatapp.admin.filters import AssistantFilter
from chatapp.models import Rating
from chatapp.render.transcript import links


@admin.register(Rating, site=site)
class RatingAdmin(LogAdmin):
    list_display = ("place", "is_good", "comment", "user", "rated_at")
    list_display_links = None
    list_filter = (
        "is_good",
        ("comment", admin.EmptyFieldListFilter),
        AssistantFilter,
        "rated_at",
        ("conversation__owner", admin.RelatedOnlyFieldListFilter),
    )
    ordering = ("-rated_at",)
    search_fields = ("comment", users.name_lookup("conversation__owner"))
    search_help_text = _("Searches comments and user names.")
    actions = None
    owner_path = "conversation__owner"
    lists_content = True
    view_permissions = ("chatapp.view_conversation",)
    is_list_only = True

    def get_queryset(self, request: HttpRequest) -> QuerySet[Rating]:
        ratings = without_hidden(Rating.objects.all())
        return ratings.select_related("conversation__owner", "message").defer("message__blocks")

    @admin.display(description=_("conversation"))
    def place(self, rating: Rating) -> str:
        # The branch is the rated one, since a turn that ends in results has a version for each of them.
        link = links.to_message(rating.message_id, shown_in=rating.message.shown_in)
        return link_to_log(rating.conversation, link)

    @admin.display(description=_("user"), ordering=users.name_lookup("conversation__owner"))
    def user(self, rating: Rating) -> str:
        return str(rating.conversation.owner)
