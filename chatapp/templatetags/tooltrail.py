"""The one tag for a site's own templates."""

from django import template
from django.db.models import Model
from django.template.loader import render_to_string
from django.utils import timezone

from chatapp.conversations.panels import Panel
from chatapp.models import About
from chatapp.models.about import has_no_row
from chatapp.users import may_chat

register = template.Library()


@register.simple_tag(takes_context=True)
def tooltrail_panel(
    context: template.Context, about: Model | str | None = None, assistant: str = "", open: bool = False
) -> str:
    """A button that opens the chat beside this page. Somebody who may not chat gets nothing."""
    request = context.get("request")
    user = getattr(request, "user", None)  # An error page may be rendered with neither.
    if user is None or not may_chat(user):
        return ""
    # On a page that adds an object, the variable is missing or blank, or has no row yet.
    is_there = about not in (None, "") and not (isinstance(about, Model) and has_no_row(about))
    panel = Panel(About.of(about) if is_there else None, str(assistant or ""))  # type: ignore[arg-type]
    nonce = str(getattr(request, "csp_nonce", ""))  # django-csp's is false until it has been read.
    own = {"ticket": panel.ticket_for(user), "is_open": open, "nonce": nonce, "now": timezone.now()}
    return render_to_string("tooltrail/panel/launcher.html", own)
