"""The tools that a run may use now, and its prompt. The loop asks again before each step and each call."""

from dataclasses import dataclass, replace
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Q

from chatapp.claude.blocks import Json
from chatapp.models import Assistant, CatalogTool, Prompt, Run
from chatapp.runs import catalog
from chatapp.runs.options import Options
from tools import ToolContext
from tools.definition import Tool
from tools.results import Outcome, failed

# It holds no date: any change to it voids the prompt cache and every earlier thinking block.
SYSTEM = (
    "You are Claude, talking with a user in Tooltrail, a web chat that renders Markdown and shows "
    "every tool call. When you need several tool calls that don't depend on one another, make them "
    "all in the same response, so that they run in parallel."
)
# The name of the context's parameter, chosen so that no MCP tool's argument can have it.
_CONTEXT = "\0context"


@dataclass(frozen=True)
class Toolbox:
    system: str
    effort: str
    tools: dict[str, Tool]
    server_tools: dict[str, Json]

    def prompt(self, without: tuple[str, ...] = ()) -> Prompt:
        definitions = {name: tool.definition for name, tool in self.tools.items()}
        definitions |= {name: each for name, each in self.server_tools.items() if name not in without}
        return Prompt.of(self.system, [definitions[name] for name in sorted(definitions)])


def for_run(run: Run) -> Toolbox:
    return for_options(Options.of(run), run.conversation.owner_id)


def for_options(options: Options, user_id: int) -> Toolbox:
    if options.is_demo:
        return Toolbox(SYSTEM, "", catalog.demo_tools(), {})
    assistant = options.load_assistant()
    rows = [row for row in permitted(assistant, user_id) if row.name not in options.tools_off]
    tools = {row.name: tool for row in rows if (tool := as_tool(row))}
    by_server = [row for row in rows if row.source == CatalogTool.Source.ANTHROPIC]
    server_tools = {row.name: row.definition for row in by_server if row.policy == CatalogTool.Policy.ALLOW}
    return Toolbox(assistant.system or SYSTEM, assistant.effort, tools, server_tools)


def permitted(assistant: Assistant, user_id: int) -> list[CatalogTool]:
    """The tools that the policies, the user's groups and the assistant all allow."""
    in_group = CatalogTool.groups.through.objects.filter(
        group__in=User.groups.through.objects.filter(user=user_id).values("group")
    )
    rows = CatalogTool.objects.all() if assistant.has_all_tools else assistant.tools.all()
    rows = rows.filter(
        Q(for_everyone=True) | Q(pk__in=in_group.values("catalogtool")), is_present=True, problem=""
    )
    return [
        row
        for row in rows.select_related("server")
        if (row.policy or row.default_policy) != CatalogTool.Policy.OFF
    ]


def as_tool(row: CatalogTool) -> Tool | None:
    """What runs for this row, if it runs here."""
    asks = (row.policy or row.default_policy) == CatalogTool.Policy.ASK
    if row.source == CatalogTool.Source.PYTHON and (tool := catalog.installed_tools().get(row.name)):
        return replace(tool, needs_approval=asks or (tool.needs_approval and not row.policy))
    if row.server is None:
        return None
    server = row.server.name

    async def call(**arguments: Any) -> Outcome:
        context: ToolContext = arguments.pop(_CONTEXT)
        if connection := catalog.connections.get(server):
            return await connection.call(row.origin, arguments, context, row.read_only)
        return failed(f'The MCP server "{server}" is not connected, so this call was not run.')

    return Tool(row.definition, call, row.read_only, asks, context_names=(_CONTEXT,))
