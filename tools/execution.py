"""One call of a tool, as its caller sees it: its secrets, its timeout, and a result that comes too late."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from tools.approvals import names_an_approver, rule_failed
from tools.context import ToolContext
from tools.definition import Tool
from tools.needs import Need
from tools.results import Outcome, failed, raised, returned

T = TypeVar("T")

# How long past its timeout a call may still run. A write that is killed half done is worse than a slow one.
OVERTIME_SECONDS = 60
READ_ONLY_OVERTIME_SECONDS = 1


class Clock:
    """A call's time limit. It doesn't count a wait for a process or for a person."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.is_up = asyncio.Event()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._timer: asyncio.TimerHandle | None = None

    def start(self) -> None:
        self.pause()
        self._loop = asyncio.get_running_loop()
        self._timer = self._loop.call_later(self.seconds, self.is_up.set)

    def pause_from_a_thread(self) -> None:
        if self._loop:
            self._loop.call_soon_threadsafe(self.pause)

    def pause(self) -> None:
        if self._timer:
            self._timer.cancel()


@dataclass
class Call:
    tool: Tool
    given: Mapping[str, Any]
    context: ToolContext
    clock: Clock
    stopped: asyncio.Event  # Nobody waits for it any more. If it hasn't begun, it must never begin.


# It runs a Python tool to its end, and gives None if the call was stopped before it had a result.
# It is cancelled only when the call is given up for good.
Runner = Callable[[Call], Awaitable[Outcome | None]]


@dataclass(frozen=True)
class Execution:
    call: Call
    ending: asyncio.Task[Outcome | None]  # How the call really ends, however late.

    async def outcome(self) -> Outcome:
        """What Claude gets: the result, or word that it timed out."""
        await until(self.call.clock.is_up, self.ending)
        if self.ending.done() and not self.ending.cancelled():
            return self.ending.result() or _timed_out(self.call)
        return _timed_out(self.call)

    def stop(self) -> None:
        self.call.stopped.set()


class Executor:
    def __init__(self, default_timeout: float, runner: Runner) -> None:
        self._default_timeout = default_timeout
        self._runner = runner
        self._tasks: set[asyncio.Task[Any]] = set()
        self._writes: set[asyncio.Task[Any]] = set()  # Those that a shutdown waits for.

    async def run(self, tool: Tool, given: Mapping[str, Any], context: ToolContext) -> Outcome:
        """Never raises, unless it is cancelled."""
        execution = self.start(tool, given, context)
        try:
            return await execution.outcome()
        finally:
            execution.stop()

    async def run_outside_a_chat(self, tool: Tool, given: Mapping[str, Any], context: ToolContext) -> Outcome:
        """Whoever asks for it stands for the call's user, but never for an approver."""
        ruling: dict[str, Any] = {}
        if tool.rule:
            judged = await self.run(tool.rule, given, replace(context, ended=threading.Event()))
            if judged.ruling is None:
                return rule_failed(judged)
            ruling = judged.ruling
        if tool.approving_group or names_an_approver(ruling):
            text = "Error: This call was not run. Somebody else must approve it, so ask for it in a chat."
            return Outcome("error", text, need=Need("approver", []), ruling=ruling)
        return replace(await self.run(tool, given, context), ruling=ruling)

    def start(self, tool: Tool, given: Mapping[str, Any], context: ToolContext) -> Execution:
        clock = Clock(tool.seconds_allowed(self._default_timeout))
        call = Call(tool, given, _pausing(clock, context), clock, asyncio.Event())
        execution = Execution(call, self._spawn(self._perform(call), is_write=not tool.read_only))
        self._spawn(_limit(execution), is_write=False)
        return execution

    def on_late_result(self, execution: Execution, keep: Callable[[Outcome], Awaitable[None]]) -> None:
        """If a call that was stopped or timed out has side effects, and still ends, keep its result."""

        async def follow() -> None:
            outcome = await execution.ending
            if outcome and outcome.state in ("success", "error") and not outcome.need:
                await keep(outcome)

        if not execution.call.tool.read_only:
            self._spawn(follow(), is_write=True)

    async def until_writes_end(self) -> None:
        while self._writes:
            await asyncio.wait(self._writes)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _spawn(self, work: Coroutine[Any, Any, T], is_write: bool) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        if is_write:
            self._writes.add(task)
            task.add_done_callback(self._writes.discard)
        return task

    async def _perform(self, call: Call) -> Outcome | None:
        tool = call.tool
        try:
            if tool.secrets:
                tool.arguments(call.given)  # Nobody should be asked for a secret by a call that can't run.
                known = call.context.secrets
                if tool.load_secrets:
                    known = await tool.load_secrets(call.context.user)
                missing = [name for name in tool.secrets if name not in known]
                if missing:
                    text = f"Error: This call was not run. Enter {', '.join(missing)} under Account first."
                    return Outcome("error", text, need=Need("secret", [{"names": missing}]))
                call.context = replace(call.context, secrets={name: known[name] for name in tool.secrets})
            if tool.is_remote:
                return await _call_server(call)
            return await self._runner(call)
        except Exception as error:
            return raised(error)


async def until(event: asyncio.Event, future: "asyncio.Future[Any]") -> None:
    """Wait until the event is set or the future is done. Cancelling this cancels neither."""
    waiting = asyncio.create_task(event.wait())
    try:
        await asyncio.wait([waiting, future], return_when=asyncio.FIRST_COMPLETED)
    finally:
        waiting.cancel()


async def _limit(execution: Execution) -> None:
    """Stop a call when its time is up, and give it up if it then still doesn't end."""
    call = execution.call
    await until(call.clock.is_up, execution.ending)
    call.clock.pause()
    if not execution.ending.done():
        execution.stop()
        overtime = READ_ONLY_OVERTIME_SECONDS if call.tool.read_only else OVERTIME_SECONDS
        await asyncio.wait([execution.ending], timeout=overtime)
        execution.ending.cancel()


async def _call_server(call: Call) -> Outcome | None:
    """An MCP tool's function is our own, so it runs on the caller's loop."""
    if call.stopped.is_set():
        return None
    call.clock.start()
    request = asyncio.ensure_future(call.tool.call(call.given, call.context))
    try:
        await until(call.stopped, request)
        return returned(request.result()) if request.done() else None
    finally:
        call.context.ended.set()
        request.cancel()


def _pausing(clock: Clock, context: ToolContext) -> ToolContext:
    """The time that a person takes to answer isn't the tool's, whose limit then starts anew."""
    ask = context.on_question
    if ask is None:
        return context

    async def on_question(need: Need) -> dict[str, Any]:
        clock.pause()
        try:
            return await ask(need)
        finally:
            clock.start()

    return replace(context, on_question=on_question)


def _timed_out(call: Call) -> Outcome:
    message = f"{call.tool.name} timed out after {call.clock.seconds:g} s."
    if call.tool.read_only:
        return failed(message)
    return Outcome("interrupted", f"Error: {message} Its outcome is unknown: it may still have taken effect.")
