"""Every tool that this server has, from all three sources, and keeping the admin's catalogue in step."""

from dataclasses import replace
from functools import cache
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from django.utils import timezone

from chatapp.claude.providers import SERVER_TOOLS
from chatapp.conf import config, is_standalone
from chatapp.db.transactions import LIMIT_IDLE_TIME, LOCK_OF_THE_CATALOGUE, on_postgresql, writing
from chatapp.models import CatalogTool, Listing, McpServer, OAuthRecord
from chatapp.toolbox import options
from chatapp.users import UserId
from tools.definition import Tool
from tools.mcp import config as mcp_config
from tools.mcp.definitions import CONNECT, FOR_APPS_ONLY, FOR_TASKS_ONLY
from tools.python.loading import BUILTIN, load_tools

if TYPE_CHECKING:
    from tools.mcp.connection import Health

DELEGATE = "delegate"
_KEPT = "It is disabled, or not in the config. Its users' tokens are kept, in case it comes back."

_adopted: dict[str, Tool] = {}


@cache
def builtin_tools() -> dict[str, Tool]:
    tools = load_tools(BUILTIN, config().home)
    tools["ask_user"] = replace(tools["ask_user"], asks_user=True, checks_patterns=True)
    tools[DELEGATE] = replace(tools[DELEGATE], delegates=True, checks_patterns=True)
    return tools


def installed_tools() -> dict[str, Tool]:
    """A server has them from its tool process. That process, and a command, import them."""
    return _adopted or _imported()


def adopt(tools: dict[str, Tool]) -> None:
    global _adopted
    _adopted = tools


@cache
def _imported() -> dict[str, Tool]:
    return builtin_tools() | load_tools(config().tools, config().tools_folder)


def replacements() -> list[str]:
    """A sentence for each built-in tool that the operator's own has replaced."""
    own = [installed_tools()[name] for name in builtin_tools() if not is_builtin(name)]
    return [f"{tool.name} in {tool.origin} replaces the built-in one." for tool in own]


def is_builtin(name: str) -> bool:
    return name in installed_tools() and _in_builtin_folder(installed_tools()[name].origin)


def _in_builtin_folder(origin: str) -> bool:
    return PurePath(origin).parent.parts[-2:] == ("tools", "builtin")


@cache
def demo_tools() -> dict[str, Tool]:
    sources = ["tools.builtin.clock", "tools.builtin.calculator", "tools.builtin.demo"]
    run_by_the_chat = {name: builtin_tools()[name] for name in ("ask_user", DELEGATE)}
    return load_tools(sources, config().home) | run_by_the_chat


def mcp_configs() -> list[mcp_config.ServerConfig]:
    file = config().mcp_config
    return mcp_config.read(file) if file else []


def note_accounts(name: str) -> None:
    McpServer.objects.filter(name=name, has_accounts=False).update(has_accounts=True)


@writing()
def record_local_tools(mcp_names: list[str]) -> None:
    installed = installed_tools()  # Their imports may take longer than the lock may be held.
    lock_until_commit()
    absent = McpServer.objects.exclude(name__in=mcp_names)
    absent.exclude(pk__in=OAuthRecord.objects.exclude(user=None).values("server")).delete()
    absent.update(state=McpServer.State.DOWN, error=_KEPT)
    CatalogTool.objects.exclude(server__name__in=mcp_names).update(is_present=False)
    rows = CatalogTool.objects.in_bulk([*SERVER_TOOLS, *installed], field_name="name")
    for name, definition in SERVER_TOOLS.items():
        if name in options.provider().server_tools:
            problem = ""
        else:
            problem = "This provider doesn't have it."
        if name not in installed:
            _describe(
                rows, name, CatalogTool.Source.ANTHROPIC, definition, CatalogTool.Policy.OFF, problem=problem
            )
    for name, tool in installed.items():
        if tool.needs_approval or tool.rule:
            policy = CatalogTool.Policy.ASK
        elif name == "get_weather" and is_builtin(name) and not is_standalone():
            policy = CatalogTool.Policy.OFF  # It sends the names of places to a third party.
        else:
            policy = CatalogTool.Policy.ALLOW
        fields = {"origin": tool.origin, "read_only": tool.read_only, "background": tool.background}
        _describe(rows, name, CatalogTool.Source.PYTHON, tool.definition, policy, **fields)
    _save(rows)


@writing()
def record_server(name: str, health: "Health") -> None:
    """A server that is down keeps its tools: withdrawing them would void every cache and thinking block."""
    lock_until_commit()
    fields: dict[str, object] = {"state": health.state, "error": health.error}
    if health.error:
        fields |= {"last_error": health.error, "last_error_at": timezone.now()}
    if health.tools is not None:
        fields["instructions"] = health.instructions
    if health.challenge is not None:
        fields |= {"has_accounts": True, "challenge": health.challenge}
    server, _ = McpServer.objects.update_or_create(name=name, defaults=fields)
    if health.tools is None:
        return
    public = server.tools.filter(is_personal=False)
    if health.challenge is not None and public.filter(is_present=True).exclude(origin=CONNECT).exists():
        server.listings.all().delete()  # Its tools are public no more, and a listing hides the stand-in.
    public.update(is_present=False)
    rows = CatalogTool.objects.in_bulk([tool.definition["name"] for tool in health.tools], field_name="name")
    for tool in health.tools:
        local_name = tool.definition["name"]
        if local_name not in installed_tools():
            fields = {"server": server, "origin": tool.remote_name, "problem": tool.problem}
            if tool.remote_name == CONNECT:
                policy = CatalogTool.Policy.ALLOW
            else:
                policy = CatalogTool.Policy.ASK
            _describe(rows, local_name, CatalogTool.Source.MCP, tool.definition, policy, **fields)
    _save(rows)


@writing()
def record_listing(user_id: UserId, name: str, health: "Health") -> None:
    """The catalogue gets only the names of the tools that aren't public, so that they can have policies."""
    if health.tools is None:
        return
    lock_until_commit()
    server = McpServer.objects.get(name=name)
    if not server.oauth_records.filter(user=user_id).exists():
        return  # The user has disconnected, and a session that was still open has listed once more.
    definitions = {tool.definition["name"]: tool.definition for tool in health.tools if not tool.problem}
    fields = {"definitions": definitions, "instructions": health.instructions}
    Listing.objects.update_or_create(user_id=user_id, server=server, defaults=fields)
    # Any other problem quotes the schema, which may be private.
    shown = [tool for tool in health.tools if tool.problem in ("", FOR_APPS_ONLY, FOR_TASKS_ONLY)]
    tools = {tool.definition["name"]: tool for tool in shown}
    rows = CatalogTool.objects.in_bulk(list(tools), field_name="name")
    for local_name, tool in tools.items():
        if local_name not in rows or not rows[local_name].is_present:
            blank = {"name": local_name, "description": "", "input_schema": {"type": "object"}}
            own = {"server": server, "origin": tool.remote_name, "is_personal": True}
            _describe(rows, local_name, CatalogTool.Source.MCP, blank, CatalogTool.Policy.ASK, **own)
        if rows[local_name].is_personal:
            rows[local_name].problem = tool.problem
    _save(rows)


@writing()
def forget_listing(user_id: UserId, server: McpServer) -> None:
    """Call it once the user's tokens are gone, so that `record_listing` can't bring it back."""
    lock_until_commit()
    server.listings.filter(user=user_id).delete()


def lock_until_commit() -> None:
    on_postgresql(f"{LIMIT_IDLE_TIME}, pg_advisory_xact_lock(%s, 0)", [LOCK_OF_THE_CATALOGUE])


def _save(rows: dict[str, CatalogTool]) -> None:
    fields = [each.name for each in CatalogTool._meta.concrete_fields if not each.primary_key]
    CatalogTool.objects.bulk_create(
        rows.values(), update_conflicts=True, unique_fields=["pk"], update_fields=fields
    )


def _describe(
    rows: dict[str, CatalogTool],
    name: str,
    source: str,
    definition: object,
    default_policy: str,
    **fields: Any,
) -> None:
    row = rows.setdefault(name, CatalogTool(name=name))
    # What an admin allowed for one tool says nothing about another that takes over its name.
    if (row.source, _in_builtin_folder(row.origin)) != (source, _in_builtin_folder(fields.get("origin", ""))):
        if row.policy == CatalogTool.Policy.ALLOW:
            row.policy = ""
        row.read_only = False
        row.background = False
    if row.definition != definition:
        row.refusals = {}
    known = {"source": source, "definition": definition, "default_policy": default_policy, "is_present": True}
    for field, value in {
        "server": None,
        "origin": "",
        "problem": "",
        "is_personal": False,
        **known,
        **fields,
    }.items():
        setattr(row, field, value)
