"""The prompt, tools and model that a recorded turn is put to: those that are set up now."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, TypeVar

from django.db import transaction

from chatapp.claude.blocks import Json
from chatapp.db import thread_pools
from chatapp.db.transactions import writing
from chatapp.models import Assistant, CatalogTool
from chatapp.replay.recording import RecordedTurn
from chatapp.toolbox import catalog, permissions, servers, system_prompt
from chatapp.toolbox.options import Options, default_model

if TYPE_CHECKING:
    from tools.mcp.connection import Connection, Health

T = TypeVar("T")


@dataclass(frozen=True)
class Setup:
    """An assistant as a replay needs it. It may be one that isn't saved."""

    name: str
    model: str
    system: str = ""
    effort: str = ""
    tools: frozenset[str] | None = None  # None stands for all.
    shows_details: bool = True
    sub_agent_model: str = ""

    @classmethod
    def of(cls, assistant: Assistant) -> "Setup":
        names = None
        if not assistant.has_all_tools:
            names = frozenset(tool.name for tool in assistant.tools.all())
        model = default_model(assistant)
        return cls(
            assistant.name,
            model,
            assistant.system,
            assistant.effort,
            names,
            assistant.shows_details,
            assistant.sub_agent_model,
        )

    @classmethod
    def of_draft(cls, draft: Json) -> "Setup":
        """From the values of an assistant's form."""
        names = None
        if not draft["has_all_tools"]:
            names = frozenset(
                CatalogTool.objects.filter(pk__in=draft["tools"]).values_list("name", flat=True)
            )
        model = default_model(Assistant(model=draft["model"]))
        return cls(
            draft["name"],
            model,
            draft["system"],
            draft["effort"],
            names,
            draft["shows_details"],
            draft.get("sub_agent_model", ""),
        )

    def model_for(self, turn: RecordedTurn) -> str:
        return (turn.options.is_sub_agent and self.sub_agent_model) or self.model


@dataclass(frozen=True)
class _DraftOptions(Options):
    draft: Assistant = field(default_factory=Assistant)

    def load_assistant(self) -> Assistant:
        return self.draft


def assistant_of(turn: RecordedTurn) -> Assistant | None:
    """The one that answered it, unless that is the built-in one or isn't here."""
    found = Assistant.objects.filter(pk=turn.options.assistant or 0).first()
    if found and turn.is_imported:  # The id counts only if that assistant has had the recorded prompt.
        prompts = [found.system, *found.earlier_prompts.values_list("system", flat=True)]
        if _recorded_system(turn) not in [each or system_prompt.BUILT_IN for each in prompts]:
            return None
    return found


def setup_for(turn: RecordedTurn) -> Setup:
    """An assistant that isn't here, as in CI, keeps its recorded prompt and choice of tools."""
    if assistant := assistant_of(turn):
        return Setup.of(assistant)
    if not turn.options.assistant:
        return Setup.of(Assistant.default())
    last = turn.model_calls[-1]
    effort = last.parameters.get("output_config", {}).get("effort", "")
    names = frozenset(tool["name"] for tool in last.prompt.tools)
    return Setup("the recorded prompt", default_model(Assistant()), _recorded_system(turn), effort, names)


def toolbox(
    turn: RecordedTurn, setup: Setup, mcp_servers: permissions.Servers = permissions.NO_SERVERS
) -> permissions.Toolbox:
    """What the user chose stays as recorded: the tools that they turned off, and their own instructions.

    Anthropic's tools are left out, because offering one lets it run.
    """
    off = turn.options.tools_off
    draft = Assistant(system=setup.system, effort=setup.effort, shows_details=setup.shows_details)
    if setup.tools is not None:
        draft.shows_details = False  # So it starts from every tool, those of hidden traces too.
        off = [*off, *CatalogTool.objects.exclude(name__in=setup.tools).values_list("name", flat=True)]
    options = _DraftOptions(
        setup.model_for(turn), tools_off=off, is_sub_agent=turn.options.is_sub_agent, draft=draft
    )
    box = permissions.for_options(
        options, turn.owner, permissions.readers_for(turn.history + turn.replies), mcp_servers
    )
    personal = ""
    if turn.model_calls:
        _shared, personal = system_prompt.taken_apart(turn.model_calls[-1].prompt.system)
    return replace(box, system=box.system + personal, server_tools={})


def _recorded_system(turn: RecordedTurn) -> str:
    """The assistant's own part."""
    return system_prompt.taken_apart(turn.model_calls[-1].prompt.system)[0]


@dataclass
class OwnTools:
    """The command's tools. It may share its database with a server that still has older ones."""

    servers: dict[str, "Connection"] = field(default_factory=dict)
    health: dict[str, "Health"] = field(default_factory=dict)

    async def consult(self, work: Callable[[], T]) -> T:
        """Call `work` while the stored catalogue has this process's tools. That change is never committed."""

        def with_our_tools() -> T:
            with writing():
                catalog.record_local_tools(list(self.servers))
                for name, health in list(self.health.items()):
                    catalog.record_server(name, health)
                result = work()
                transaction.set_rollback(True)
            return result

        return await thread_pools.write(with_our_tools)

    async def note_health(self, name: str, health: "Health") -> None:
        has_listed_before = name in self.health and self.health[name].tools is not None
        if health.tools is not None or not has_listed_before:
            self.health[name] = health


@asynccontextmanager
async def connect_tools() -> AsyncIterator[OwnTools]:
    """Once each MCP server has listed its tools, or has failed to."""
    found = OwnTools()
    catalog.installed_tools()  # Importing them may take long, so not in a transaction.
    found.servers = {
        config.name: servers.connection_to(config, found.note_health, lambda *_: asyncio.sleep(0))
        for config in catalog.mcp_configs()
    }
    tasks = [asyncio.create_task(server.run()) for server in found.servers.values()]
    try:
        for server in found.servers.values():
            await server.has_tried.wait()
        yield found
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
