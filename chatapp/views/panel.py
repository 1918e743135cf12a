"""The chat as it shows in the frame that `{% tooltrail_panel %}` puts on a site's page."""

from collections.abc import Callable
from functools import wraps
from typing import Any
from uuid import UUID

from django.core.signing import BadSignature
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from chatapp.conversations.panels import Panel
from chatapp.db.transactions import snapshot
from chatapp.models import About, Assistant, Conversation
from chatapp.models.about import deleted_in_words
from chatapp.render import transcript
from chatapp.render.access import user_of
from chatapp.render.guard import in_panel
from chatapp.render.viewer import owner_of
from chatapp.views.chat import new_id, page_context


def _with_panel(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    @require_safe
    @wraps(view)
    def checked(request: HttpRequest, ticket: str, **arguments: Any) -> HttpResponse:
        try:
            panel = Panel.redeem(user_of(request), ticket)
        except BadSignature:
            return in_panel(request, _("This panel was made for somebody else. Reload the page."), 403)
        return view(request, panel, ticket, **arguments)

    return checked


@_with_panel
def last_chat(request: HttpRequest, panel: Panel, ticket: str) -> HttpResponse:
    last = panel.last_chat_of(user_of(request))
    if last:
        return redirect("tooltrail:panel-conversation", ticket, last.pk)
    return redirect("tooltrail:panel-new", ticket)


@_with_panel
@snapshot()
def chat(request: HttpRequest, panel: Panel, ticket: str, id: UUID | None = None) -> HttpResponse:
    """With no `id`, a new one."""
    about = None
    if panel.about:
        instance = panel.about.find()
        if instance is None:
            return in_panel(request, deleted_in_words(), 410)
        about = About.of(instance)
    first = Assistant.named(panel.assistant)
    if id:
        conversation = Conversation.objects.filter(pk=id, owner=user_of(request)).first()
        if conversation is None or not panel.shows(conversation):  # It may have been deleted in another tab.
            return redirect("tooltrail:panel", ticket)
        shown = transcript.render(conversation, owner_of(conversation, in_panel=True))
    elif first:
        conversation = Conversation(pk=new_id(request))
        shown = transcript.Transcript()
    else:
        return in_panel(
            request, _("No assistant named “%s” is offered. Tell an admin.") % panel.assistant, 404
        )
    context = {
        **page_context(request, conversation, shown, first),
        "ticket": ticket,
        "about": about,
        "address": reverse("tooltrail:panel-conversation", args=[ticket, conversation.pk]),
        "new_address": reverse("tooltrail:panel-new", args=[ticket]),
    }
    return render(request, "tooltrail/panel/chat.html", context)
