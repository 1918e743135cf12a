"""A Connection on a loop of its own, for tests that need no Tooltrail around it."""

import asyncio
import threading

from tests.support.tab import eventually
from tools.context import ToolContext
from tools.mcp.config import ServerConfig
from tools.mcp.connection import Connection


class Connected:
    def __init__(self, **config):
        self.reports = []
        self.connection = Connection(ServerConfig("s", **config), self._report)
        self._loop = asyncio.new_event_loop()
        self._task = self._loop.create_task(self.connection.run())
        self._thread = threading.Thread(
            target=self._loop.run_until_complete, args=[asyncio.wait([self._task])], daemon=True
        )
        self._thread.start()

    async def _report(self, name, health):
        self.reports.append(health)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._loop.call_soon_threadsafe(self._task.cancel)
        self._thread.join(30)
        self._loop.close()
        assert self._task.cancelled()

    @property
    def states(self):
        return [health.state for health in self.reports]

    def until(self, state):
        """The first report of that state."""
        return eventually(lambda: next((each for each in self.reports if each.state == state), None), 30)

    def start(self, name="echo", read_only=False, **arguments):
        call = self.connection.call(name, arguments, ToolContext(), read_only)
        return asyncio.run_coroutine_threadsafe(call, self._loop)

    def call(self, *words, **arguments):
        return self.start(*words, **arguments).result(60)
