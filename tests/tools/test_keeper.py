import asyncio

import pytest

from tools import ToolContext
from tools.definition import Tool
from tools.execution import Executor
from tools.process import keeper
from tools.process.handle import ToolProcess
from tools.process.pipe import Loaded
from tools.results import Outcome


class Slow(ToolProcess):
    """Slow to answer, and as busy as the test says."""

    def __init__(self, *cpu_seconds):
        super().__init__("")
        self.cpu = iter(cpu_seconds)

    def _start(self, loader):
        self.loaded.set_result(Loaded({}, "", []))

    async def answers_within(self, seconds):
        await asyncio.sleep(2 * keeper.SLOW_SECONDS)
        return True

    async def run(self, call):
        return Outcome("success", "Done")

    def cpu_seconds(self):
        return next(self.cpu)

    def end(self):
        pass


@pytest.mark.parametrize(("cpu_seconds", "processes"), [(1, 2), (0, 1)])
def test_a_slow_process_is_replaced_only_if_its_own_tools_are_the_cause(monkeypatch, cpu_seconds, processes):
    monkeypatch.setattr(keeper, "BUSY_SECONDS", 0.01)
    loads = []

    async def main():
        async def on_loaded(loaded):
            loads.append(loaded)

        kept = keeper.Keeper(lambda: Slow(0, cpu_seconds), on_loaded)
        keeping = asyncio.create_task(kept.keep())
        await Executor(10, kept.run).run(Tool({"name": "it"}, print, is_blocking=True), {}, ToolContext())
        await asyncio.sleep(0.2)
        keeping.cancel()

    asyncio.run(main())
    assert len(loads) == processes
