"""The tools that a run may use now, and its prompt. The loop asks again before each step and each call."""

import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from django.db.models import prefetch_related_objects

from chatapp.claude import async_calls, citations, compaction, media
from chatapp.claude.blocks import HistoryMessage, Json, blocks_of
from chatapp.db.transactions import locked
from chatapp.models import Assistant, CatalogTool, Listing, Prompt, Run, ToolCall
from chatapp.toolbox import catalog, credentials, system_prompt
from chatapp.toolbox.options import Options, model_named
from chatapp.users import User, groups_of
from tools import ToolContext
from tools.definition import Tool, as_offered
from tools.mcp.definitions import CONNECT
from tools.results import Outcome, failed

if TYPE_CHECKING:
    from tools.mcp.connection import Connection

logger = logging.getLogger(__name__)

Servers = Mapping[str, "Connection"]  # MCP servers by name. Only whoever runs a tool needs them.
NO_SERVERS: Servers = {}


@dataclass(frozen=True)
class Toolbox:
    system: str
    effort: str
    tools: dict[str, Tool]
    server_tools: dict[str, Json]

    @property
    def wants_async(self) -> bool:
        """The API refuses its wait tool beside a custom one of that name, so calls are then awaited."""
        may_end_late = any(tool.background or tool.may_ask_others for tool in self.tools.values())
        return may_end_late and async_calls.WAIT not in self.tools

    def prompt(self, without: tuple[str, ...] = (), is_async: bool = False, cites: bool = False) -> Prompt:
        definitions = {name: as_offered(tool.definition) for name, tool in self.tools.items()}
        definitions |= {name: each for name, each in self.server_tools.items() if name not in without}
        if cites and "web_fetch" in self.server_tools and "web_fetch" in definitions:
            definitions["web_fetch"] = {**definitions["web_fetch"], "citations": citations.ENABLED}
        if is_async:
            definitions[async_calls.WAIT] = async_calls.WAIT_TOOL
        return Prompt.of(self.system, [definitions[name] for name in sorted(definitions)])


def for_run(run: Run) -> Toolbox:
    return for_options(Options.of(run), run.conversation.owner)


def to_start(run: Run, names: Collection[str], servers: Servers) -> dict[str, Tool]:
    """At least the tools of these names that the run may use. There may be hundreds of others."""
    tools = _for_run(run, servers, only=names).tools
    if all(name in tools for name in names):
        return tools
    # The tool that connects an account can be offered for the sake of its server's other tools.
    return _for_run(run, servers, only=None).tools


def as_when_asked(run: Run, call: ToolCall, servers: Servers) -> dict[str, Tool]:
    """For a call that the chat has gone on beside. What the user chose for later messages doesn't count."""
    asker = call.message
    options = Options(asker.model, assistant=asker.assistant or None)
    return for_options(options, run.conversation.owner, (), servers, [call.name]).tools


def _for_run(run: Run, servers: Servers, only: Collection[str] | None) -> Toolbox:
    """A reader sees only this branch, so one may run even where it wasn't needed."""
    readers = [name for name in (media.READER, compaction.READER) if only is None or name in only]
    return for_options(Options.of(run), run.conversation.owner, readers, servers, only)


def readers_for(history: Sequence[HistoryMessage]) -> list[str]:
    """The built-in tools that Claude needs for what this history has cut, whatever its assistant names."""
    is_compacted = any(each.is_compaction for each in history)
    texts = [each for each in media.sources_in(blocks_of(history)) if each["media_type"] == media.TEXT]
    readers = []
    if any(is_compacted or "excerpt" in source for source in texts):
        readers.append(media.READER)
    if compaction.has_cut_something(history):
        readers.append(compaction.READER)
    return readers


def for_options(
    options: Options,
    user: User | None,
    readers: Iterable[str] = (),
    servers: Servers = NO_SERVERS,
    only: Collection[str] | None = None,
) -> Toolbox:
    box = _of_assistant(options, user, readers, servers, only)
    if not options.is_sub_agent:
        return box
    tools = {name: tool for name, tool in box.tools.items() if not tool.delegates}
    return replace(box, system=box.system + system_prompt.SUB_AGENT, tools=tools)


def _of_assistant(
    options: Options,
    user: User | None,
    readers: Iterable[str],
    servers: Servers,
    only: Collection[str] | None,
) -> Toolbox:
    if not options.provider.follows_assistants:
        return Toolbox(system_prompt.BUILT_IN, "", catalog.demo_tools(), {})
    assistant = options.load_assistant()
    rows = permitted(assistant, user, options.model, only)
    rows = [row for row in rows if row.name not in options.tools_off]
    for name in readers:
        if catalog.is_builtin(name) and not any(row.name == name for row in rows):
            rows += _allowed(_in_reach_of(user, name=name), options.model)
    tools = {}
    server_tools = {}
    for row in rows:
        if tool := as_tool(row, servers):
            tools[row.name] = tool
        elif row.source == CatalogTool.Source.ANTHROPIC and row.policy == CatalogTool.Policy.ALLOW:
            server_tools[row.name] = row.definition
    return Toolbox(system_prompt.of(assistant.system, rows), assistant.effort, tools, server_tools)


def for_request(options: Options, user: User, readers: Iterable[str]) -> Toolbox:
    """The same, with the user's personal instructions at the end of the system prompt."""
    box = for_options(options, user, readers)
    profile = getattr(user, "tooltrail_profile", None)
    if profile and profile.instructions and options.provider.follows_assistants:
        return replace(box, system=box.system + system_prompt.personal(profile.instructions))
    return box


def withheld_from(model: str) -> list[str]:
    """The tools that this model can't be offered, though another may."""
    refused = CatalogTool.objects.exclude(refusals={}).values_list("name", "refusals")
    return [*model_named(model).lacks_tools, *(name for name, refusals in refused if model in refusals)]


def withhold(name: str, model: str, refusal: str) -> bool:
    """Offer this tool to this model no more, until its definition changes. Returns whether it was."""
    if catalog.is_builtin(name):  # Its definition is known to be good, so the API refuses every tool.
        for other in CatalogTool.objects.exclude(refusals={}):
            if other.refusals.get(model, "").partition(":")[2] == refusal.partition(":")[2]:
                other.refusals.pop(model, None)
                other.save(update_fields=["refusals"])
        return False
    if row := locked(CatalogTool.objects.filter(name=name, is_present=True)).first():
        logger.warning("tool=%s is withheld from %s, as the API refused it: %r", name, model, refusal)
        row.refusals = {**row.refusals, model: refusal}
        row.save(update_fields=["refusals"])
    return row is not None


def permitted(
    assistant: Assistant, user: User | None, model: str, only: Collection[str] | None = None
) -> list[CatalogTool]:
    """The tools that the policies, the user's groups, the assistant and the API all allow."""
    conditions: dict[str, object] = {}
    if only is not None:
        conditions["name__in"] = only
    if not assistant.has_all_tools:
        conditions["pk__in"] = assistant.tools.values("pk")
    rows = _in_reach_of(user, **conditions)
    if assistant.has_all_tools and assistant.shows_details:
        hidden = _only_in_hidden_traces()
        rows = [row for row in rows if row.pk not in hidden]
    rows = as_listed_for(user, rows)
    # Nobody chooses the built-in reader of long files: `for_options` adds it where it is needed.
    return [
        row for row in _allowed(rows, model) if row.name != media.READER or not catalog.is_builtin(row.name)
    ]


def usable_by(user: User | None) -> list[CatalogTool]:
    """With any assistant and any model."""
    return _allowed(_in_reach_of(user), "")


def as_listed_for(user: User | None, rows: list[CatalogTool]) -> list[CatalogTool]:
    """Each tool as its server lists it for this user, if they have connected. Never save these rows."""
    if not any(row.server and row.server.has_accounts for row in rows):
        return rows
    listings = {each.server_id: each for each in Listing.objects.filter(user=user)} if user else {}
    listed = []
    unlisted = set()
    for row in rows:
        if row.server and (listing := listings.get(row.server.pk)):
            row.server.instructions = listing.instructions
            if definition := listing.definitions.get(row.name):
                row.definition = definition
            elif row.is_personal or row.origin == CONNECT:
                continue
        elif row.is_personal:
            unlisted.add(row.server_id)
            continue
        listed.append(row)
    # An assistant that has some of a server's tools also has the one that leads to them.
    if unlisted := unlisted - {row.server_id for row in listed}:
        listed += _in_reach_of(user, origin=CONNECT, server__in=unlisted)
    return listed


def server_to_connect(run: Run, name: str) -> str:
    """The server that has this tool, if it hasn't told this user of its tools yet."""
    options = Options.of(run)
    if not options.provider.follows_assistants:
        return ""
    rows = permitted(options.load_assistant(), run.conversation.owner, options.model)
    for row in rows:
        is_stand_in = row.origin == CONNECT and row.name not in options.tools_off
        if row.server and is_stand_in and name.startswith(row.name.rpartition("__")[0] + "__"):
            return row.server.name
    return ""


def _in_reach_of(user: User | None, **conditions: object) -> list[CatalogTool]:
    rows = list(CatalogTool.objects.filter(is_present=True, problem="", **conditions))
    prefetch_related_objects([row for row in rows if row.server_id], "server")
    prefetch_related_objects([row for row in rows if row.approving_group_id], "approving_group")
    if user:  # A replay of a file has none. It offers what the recorded user must have had.
        rows = [row for row in rows if not permission_lacking(user, row.name)]
    if all(row.for_everyone for row in rows):
        return rows
    groups = groups_of(user) if user else []
    of_groups = set(CatalogTool.objects.filter(groups__in=groups).values_list("pk", flat=True))
    return [row for row in rows if row.for_everyone or row.pk in of_groups]


def permission_lacking(user: User, tool_name: str) -> str:
    """The one in the tool's `@tool(permission=…)`, unless the user has it."""
    tool = catalog.installed_tools().get(tool_name)
    if tool and tool.permission and not user.has_perm(tool.permission):
        return tool.permission
    return ""


def _only_in_hidden_traces() -> set[int]:
    """The tools that only assistants with a hidden trace name. "All tools" must not show their calls."""
    named = Assistant.tools.through.objects
    hidden = set(named.filter(assistant__shows_details=False).values_list("catalogtool", flat=True))
    if hidden:
        openly = named.filter(assistant__shows_details=True, assistant__is_active=True)
        hidden -= set(openly.values_list("catalogtool", flat=True))
    return hidden


def _allowed(rows: list[CatalogTool], model: str) -> list[CatalogTool]:
    return [
        row for row in rows if row.policy_in_force != CatalogTool.Policy.OFF and model not in row.refusals
    ]


def as_tool(row: CatalogTool, servers: Servers) -> Tool | None:
    """What runs for this row, if it runs here."""
    asks = row.policy_in_force == CatalogTool.Policy.ASK
    group = row.approving_group.name if row.approving_group else ""
    if row.source == CatalogTool.Source.PYTHON and (tool := catalog.installed_tools().get(row.name)):
        if not row.policy:  # The code decides.
            asks = tool.needs_approval or (asks and not tool.rule)
        return replace(
            tool,
            needs_approval=asks,
            trusts_its_user=row.policy == CatalogTool.Policy.ALLOW,
            approving_group=group,
            load_secrets=credentials.load_secrets,
        )
    if row.server is None:
        return None
    server = row.server.name

    async def call(arguments: Json, context: ToolContext) -> Outcome:
        if connection := servers.get(server):
            return await connection.call(row.origin, arguments, context, row.read_only)
        return failed(f'The MCP server "{server}" is not connected, so this call was not run.')

    tool = Tool(row.definition, call, is_blocking=False, is_remote=True, needs_approval=asks)
    return replace(tool, read_only=row.read_only, background=row.background, approving_group=group)
