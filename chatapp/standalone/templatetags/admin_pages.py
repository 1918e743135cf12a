from dataclasses import dataclass
from typing import Any

from django import template
from django.utils.translation import gettext_lazy as _

register = template.Library()

Page = dict[str, Any]

_GROUPS = (
    (_("Logs"), ("Overview", "Conversation", "ToolCall", "ModelCall", "Decision", "Rating", "AccessRecord")),
    (_("Set-up"), ("Assistant", "Check", "Trial", "CatalogTool", "McpServer")),
    (_("People"), ("User", "Group", "Invitation", "SocialAccount")),
)


@dataclass
class Group:
    heading: object
    pages: list[Page]
    is_open: bool = False


@register.simple_tag(takes_context=True)
def page_groups(context: template.Context, apps: list[dict[str, Any]]) -> list[Group]:
    """The lists that an admin may open, under headings. Those of an author's own apps come last."""
    pages = [page for app in apps for page in app["models"] if page["admin_url"]]
    groups = []
    for heading, names in _GROUPS:
        own = [page for name in names for page in pages if page["object_name"] == name]
        pages = [page for page in pages if page not in own]
        groups.append(Group(heading, own))
    groups = [group for group in [*groups, Group(_("Other"), pages)] if group.pages]
    for page in (page for group in groups for page in group.pages):
        # Only the Overview has a `period`. It is also the front page.
        is_front_page = page["object_name"] == "Overview" and bool(context.get("period"))
        page["is_current"] = is_front_page or page["admin_url"] in context["request"].path
    current = [group for group in groups if any(page["is_current"] for page in group.pages)]
    for group in current or groups[:1]:
        group.is_open = True
    return groups
