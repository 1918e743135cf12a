"""What the composer offers: assistants, models, tools and starters."""

from collections import defaultdict

from django.http import HttpRequest
from django.utils.translation import gettext as _

from chatapp.claude import demo_scripts
from chatapp.claude.blocks import to_json
from chatapp.models import Assistant, Conversation, McpServer
from chatapp.render.access import user_of
from chatapp.toolbox import catalog, options, permissions
from chatapp.toolbox.options import last_chosen

FEW_TOOLS = 25  # With more, the servers' groups start folded.


def choices(request: HttpRequest, conversation: Conversation) -> dict[str, object]:
    """Set as for the conversation's last run, unless `?assistant=` names another assistant.

    If that assistant is no longer offered, the user is asked to choose, and can send nothing until then.
    """
    offered = {str(id_): each for id_, each in Assistant.offered().items()}
    default = next(iter(offered.values()))
    last = last_chosen(conversation.pk) if conversation.leaf_id else None
    last = last or options.Options("", assistant=default.pk)
    asked = request.GET.get("assistant", "")
    wanted = asked if asked.isdecimal() else str(last.assistant or 0)
    assistant = offered.get(wanted, default)
    has_key = options.has_credentials()
    models = options.models_for(assistant)
    chosen_model = options.model_kept(last, assistant)
    model = chosen_model or options.default_model(assistant)
    rows = permissions.permitted(assistant, user_of(request).pk, model) if has_key else []
    servers = {row.name: row.server for row in rows if row.server}
    names = [row.name for row in rows] if has_key else list(catalog.demo_tools())
    return {
        "has_key": has_key,
        "assistants": list(offered.values()),
        "assistant": assistant,
        "withdrawn": None if wanted in offered else wanted,
        "models": models.values(),
        "chosen_model": chosen_model,
        "tool_groups": _by_server(names, servers),
        "tools_are_many": len(names) > FEW_TOOLS,
        "off": set(last.tools_off),
        "tools_off": to_json(last.tools_off),
        "parallel": last.parallel,
        "prompts": [line.strip() for line in assistant.starters.splitlines() if line.strip()]
        or _prompts(names),
        "demo_starters": demo_scripts.starters(_),
    }


def _by_server(names: list[str], servers: dict[str, McpServer]) -> list[tuple[McpServer | None, list[str]]]:
    """The tools that no MCP server provides come first."""
    groups: dict[McpServer | None, list[str]] = defaultdict(list)
    for name in names:
        groups[servers.get(name)].append(name)
    return sorted(groups.items(), key=lambda group: group[0].name if group[0] else "")


def _prompts(tool_names: list[str]) -> list[str]:
    """Each leads Claude to call one tool several times at once."""
    by_tool = {
        "get_weather": _("Compare the weather in Hanoi, Paris and San Francisco, California."),
        "get_current_datetime": _("What time is it now in Tokyo, London and New York?"),
        "calculator": _("Work out 2**64, 17.5 percent of 2,480 and the square root of 2."),
    }
    return [prompt for name, prompt in by_tool.items() if name in tool_names]
