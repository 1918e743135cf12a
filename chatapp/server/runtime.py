"""The one object that holds a serving process's long-lived parts, and watches their tasks."""

import asyncio
import contextlib
import contextvars
import logging
from collections.abc import Callable, Coroutine, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import Error, connections

from chatapp.claude.blocks import Json
from chatapp.claude.client import MODEL_CACHE_SECONDS, Claude
from chatapp.conf import config
from chatapp.conversations import approvers, deletion, mail
from chatapp.db import events, indexing, thread_pools
from chatapp.files import cleanup
from chatapp.live.hub import Hub
from chatapp.replay import trials
from chatapp.runs import loop, titling
from chatapp.runs.lease import Lease
from chatapp.runs.supervisor import Supervisor, spawn
from chatapp.runs.tool_pool import ToolPool
from chatapp.server import cluster
from chatapp.toolbox import catalog, credentials, options, tool_process
from chatapp.toolbox.servers import McpServers
from tools import ToolContext
from tools.definition import Tool
from tools.execution import Executor, until
from tools.process.handle import ToolProcess
from tools.process.keeper import Keeper
from tools.process.pipe import Loaded
from tools.results import Outcome

logger = logging.getLogger(__name__)

FIRST_SWEEP_SECONDS = 60
FIRST_PAGE_SECONDS = 10
LOOK_SECONDS = 2
RESTART_SECONDS = 1
RECOVERY_SECONDS = 3  # A restarted chore counts as well again once it has lasted this long.

Chore = Callable[[], Coroutine[Any, Any, None]]


class Runtime:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._unused: ToolProcess | None = tool_process.first()
        # `serve --reload` sets this, to watch the files that each tool process has loaded.
        self.on_tool_files: Callable[[Iterable[Path]], None] | None = None
        self._first_page_by = self._loop.time() + FIRST_PAGE_SECONDS
        self.hub = Hub()
        events.subscribe(self.hub.hear)
        self.start()

    def start(self) -> None:
        self.failing: set[str] = set()  # The chores that have failed, and haven't recovered yet.
        self.is_stopping = False
        self.hurry = asyncio.Event()  # It ends a shutdown's wait for calls.
        self.tool_process = Keeper(self._launch_tool_process, self._adopt_tools)
        self._executor = Executor(config().tool_timeout, self.tool_process.run)
        self._known_tools: dict[str, Tool] | None = None
        self._has_tools = asyncio.Event()
        if not config().tools:  # The server knows the built-in ones itself.
            self._has_tools.set()
        self.mcp = McpServers()
        self.supervisor = Supervisor(self._drive, may_begin=self.mcp.is_ready)
        self._claude = Claude(options.provider())
        chores: dict[str, Chore] = {
            "leases": self.supervisor.sweep,
            "tool process": self.tool_process.keep,
            "tool catalogue": self._keep_catalogue,
            "list of models": self._list_models,
            "sockets": self.hub.watch,
            "deletions": partial(_sweep, deletion.sweep, 60),
            "expired approvals": _expire_approvals,
            "unsent uploads": partial(_sweep, cleanup.sweep, 3600),
            "search index": partial(_sweep, indexing.catch_up, 5),
        }
        if cluster.has_layer():
            chores["other nodes"] = cluster.Cluster(cluster.new_layer, self.hub.open_messages).run
        if settings.SECRET_KEY_FALLBACKS:
            chores["credentials' key"] = partial(_sweep, credentials.encrypt_again, 3600)
        if config().mail:
            chores["mail"] = _send_mail
        if config().traces:
            from chatapp.telemetry import sender  # OpenTelemetry's SDK is slow to load.

            chores["traces"] = sender.run
        self._chores = [spawn(self._keep_running(name, chore)) for name, chore in chores.items()]
        events.subscribe(self.supervisor.hear)

    async def stop(self, drain: bool = True) -> None:
        self.is_stopping = True
        if drain:
            await self.supervisor.drain(self._until_writes_end)
        else:
            await self.supervisor.abandon()
        await self._executor.close()
        events.unsubscribe(self.supervisor.hear)
        for task in self._chores:
            task.cancel()
        await asyncio.wait(self._chores)
        await self.tool_process.close()
        await self._claude.close()

    async def until_tools_are_listed(self) -> None:
        """Daphne starts us at the first request, whose page would list the tools from before a deploy."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout_at(self._first_page_by):
                await self.mcp.is_ready.wait()

    def try_tool(self, tool: Tool, given: Json, context: ToolContext) -> Outcome:
        """Run a tool outside any conversation. Call from a view's thread."""
        call = self._executor.run_outside_a_chat(tool, given, context)
        return contextvars.Context().run(asyncio.run_coroutine_threadsafe, call, self._loop).result()

    def start_trial(self, trial_id: int) -> None:
        """Call from a view's thread."""
        self._loop.call_soon_threadsafe(self._start_once, partial(trials.run, trial_id, self._claude))

    def renew_tools(self) -> None:
        """Call from any thread."""
        self._loop.call_soon_threadsafe(self.tool_process.renew)

    def _start_once(self, chore: Chore) -> None:
        self._chores = [task for task in self._chores if not task.done()]
        self._chores.append(spawn(chore()))

    def _launch_tool_process(self) -> ToolProcess:
        process = self._unused or tool_process.launch()
        self._unused = None
        return process

    async def _adopt_tools(self, loaded: Loaded) -> None:
        if self.on_tool_files:
            self.on_tool_files(loaded.files)
        if loaded.error:
            return
        has_changed = self._known_tools not in (None, loaded.tools)
        catalog.adopt(loaded.tools)
        if has_changed:
            await thread_pools.write(
                catalog.record_local_tools, [each.name for each in catalog.mcp_configs()]
            )
        self._known_tools = loaded.tools
        self._has_tools.set()

    async def _keep_catalogue(self) -> None:
        await self._has_tools.wait()
        await self.mcp.run()

    async def _until_writes_end(self) -> None:
        ended = asyncio.create_task(self._executor.until_writes_end())
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(config().drain_seconds):
                await until(self.hurry, ended)
        ended.cancel()

    async def _drive(self, lease: Lease) -> None:
        async with contextlib.aclosing(ToolPool(lease, self._executor, self.mcp.connections)) as tools:
            await loop.drive(lease, partial(options.api_for, claude=self._claude), tools)
        if lease.claim.needs_title and config().titles:
            self._start_once(partial(titling.write_title, lease.claim, self._claude))

    async def _keep_running(self, name: str, chore: Chore) -> None:
        while True:
            recovery = self._loop.call_later(RECOVERY_SECONDS, self.failing.discard, name)
            try:
                await chore()
            except Exception:
                logger.exception("The task that looks after the %s failed, and starts again", name)
            recovery.cancel()
            self.failing.add(name)
            await asyncio.sleep(RESTART_SECONDS)

    async def _list_models(self) -> None:
        await thread_pools.write(options.note_server_credentials)
        while True:
            models = await self._claude.models()
            if models:
                with contextlib.suppress(Error):  # The list from before stays.
                    await thread_pools.write(options.remember_models, models)
            await asyncio.sleep(MODEL_CACHE_SECONDS - 60)


async def _expire_approvals() -> None:
    while True:
        await asyncio.sleep(LOOK_SECONDS)
        with contextlib.suppress(Error):  # The leases' task reports an outage.
            for decision_id in await thread_pools.read(approvers.overdue):
                await thread_pools.write(approvers.expire, decision_id)


async def _send_mail() -> None:
    await _sweep(mail.send_due, LOOK_SECONDS, first_after=LOOK_SECONDS)


async def _sweep(work: Callable[[], None], seconds: float, first_after: float | None = None) -> None:
    def on_its_own_thread() -> None:  # It can take minutes, which no pool has to spare.
        try:
            work()
        except Error as error:
            logger.error("%s must wait for its next turn: %s", work.__module__, error)
        finally:
            connections.close_all()

    await asyncio.sleep(first_after or FIRST_SWEEP_SECONDS)
    while True:
        await asyncio.to_thread(on_its_own_thread)
        await asyncio.sleep(seconds)


running: Runtime | None = None  # None in a process that serves nothing, such as a command's.


def current() -> Runtime:
    """Call on the event loop. Our server does so at its start. Under any other, chatapp.routing does."""
    global running
    if running is None:
        running = Runtime()
    return running
