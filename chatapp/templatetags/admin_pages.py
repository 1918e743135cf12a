from typing import Any

from django import template

register = template.Library()

_FIRST = (
    *("Overview", "Conversation", "ToolCall", "ModelCall", "Rating"),
    *("Assistant", "Check", "Trial", "CatalogTool", "McpServer"),
    *("User", "Group", "Invitation"),
)


@register.filter
def pages(apps: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The lists that an admin may open, the most used first."""
    found = [model for app in apps for model in app["models"] if model["admin_url"]]
    places = {name: place for place, name in enumerate(_FIRST)}
    return sorted(found, key=lambda model: places.get(model["object_name"], len(places)))
