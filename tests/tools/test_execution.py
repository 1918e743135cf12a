import asyncio
import queue
import threading
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import pytest

from tests.support.definitions import tool_of
from tools import ToolContext, execution, loops, tool
from tools.definition import Tool
from tools.execution import Executor


def make(function, name="it", **options):
    schema = {"name": name, "description": "A test.", "input_schema": {"type": "object"}}
    return tool_of(tool(schema=schema, **options)(function))


def run(function, **options):
    return asyncio.run(Executor(10, 1000).run(make(function, **options), {}, ToolContext()))


@dataclass
class Point:
    x: float


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("as it is\n", "as it is\n"),
        (None, "null"),
        ("", '""'),
        (date(2026, 1, 2), '"2026-01-02"'),
        (Decimal("1.10"), '"1.10"'),
        (Point(float("inf")), '{"x": "Infinity"}'),
        (float("nan"), '"NaN"'),
        ("a\0b\ud83d", "a\ufffdb\ufffd"),
        ({"\ud83d": ["Hà\udc00"], date(2026, 1, 2): {1}}, '{"\ufffd": ["Hà\ufffd"], "2026-01-02": [1]}'),
        ("Hà\n".encode(), '"Hà\\n"'),
    ],
)
def test_any_value_becomes_readable_text(value, text):
    outcome = run(lambda: value)
    assert (outcome.state, outcome.text) == ("success", text)


def test_a_value_that_contains_itself_is_an_error():
    value = []
    value.append(value)
    assert "can't be written as JSON" in run(lambda: value).text


@pytest.mark.parametrize(
    ("error", "text"),
    [
        (ValueError("Location cannot be empty"), "Error: Location cannot be empty"),
        (RuntimeError(), "Error: RuntimeError"),
        (KeyError("id"), "Error: KeyError: 'id'"),
        (SystemExit(2), "Error: SystemExit: 2"),
        (KeyboardInterrupt(), "Error: KeyboardInterrupt"),
        (asyncio.CancelledError(), "Error: CancelledError"),
        (TimeoutError("its own"), "Error: its own"),
        (Unprintable(), "Error: Unprintable"),
    ],
)
def test_whatever_a_tool_raises_is_an_error_result(error, text):
    def blocking():
        raise error

    async def awaiting():
        raise error

    for outcome in run(blocking), run(awaiting):
        assert (outcome.state, outcome.text) == ("error", text)
        assert "Traceback" in outcome.traceback


@pytest.mark.parametrize(
    ("message", "masked"),
    [
        (
            "GET https://a.example/v1?q=Paris&api_key=abc123",
            "GET https://a.example/v1?q=Paris&api_key=[masked]",
        ),
        ("url: /data?appid=abc123 (refused)", "url: /data?appid=[masked] (refused)"),
        ("postgres://app:p@ss@db/x", "postgres://app:[masked]@db/x"),
        ("https://a.example/hook/aB3dE5fG7hJ9kL1mN3pQ5rS7", "https://a.example/hook/[masked]"),
        ("exceeded with url: /hook/aB3dE5fG7hJ9kL1mN3pQ5rS7", "exceeded with url: /hook/[masked]"),
        ("https://a.example/v6/0123456789abcdef01234567/usd", "https://a.example/v6/[masked]/usd"),
        ("{'x-api-key': 'a1b2c3d4e5f6a7'}", "{'x-api-key': '[masked]'}"),
        ("sent Bearer abcdef123456", "sent Bearer [masked]"),
        ("bad login hunter2-blue", "bad login [masked]"),
        ("The key 'id' is missing", "The key 'id' is missing"),
    ],
)
def test_secrets_in_an_error_are_masked(monkeypatch, message, masked):
    monkeypatch.setenv("CRM_PASSWORD", "hunter2-blue")

    def leak():
        raise ValueError(message)

    outcome = run(leak)
    assert outcome.text == f"Error: {masked}"
    assert outcome.traceback.endswith(f"{masked}\n")


def test_a_timeout_is_an_error_if_read_only_and_otherwise_an_unknown_outcome():
    release = threading.Event()
    safe = run(lambda: release.wait(), timeout=0.01, read_only=True)
    unsafe = run(lambda: release.wait(), timeout=0.01)
    release.set()
    assert (safe.state, safe.text) == ("error", "Error: it timed out after 0.01 s.")
    assert unsafe.state == "interrupted"
    assert "outcome is unknown" in unsafe.text


def test_an_async_tool_that_ignores_cancellation_still_times_out():
    async def stubborn():
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            await asyncio.Event().wait()

    assert run(stubborn, timeout=0.01).state == "interrupted"


def test_stuck_calls_are_bounded_and_starve_no_other_tool(monkeypatch):
    monkeypatch.setattr(execution, "MAX_THREADS_PER_TOOL", 40)
    release = threading.Event()
    stuck = make(lambda: release.wait(), timeout=0.01)

    async def main():
        executor = Executor(10, 1000)
        await asyncio.gather(*(executor.run(stuck, {}, ToolContext()) for _ in range(40)))
        return [await executor.run(t, {}, ToolContext()) for t in (stuck, make(lambda: "ok", "other"))]

    refused, other = asyncio.run(main())
    release.set()
    assert "40 earlier calls" in refused.text
    assert other.text == "ok"


def test_async_tools_share_a_loop_that_isnt_the_servers():
    used = []

    async def note():
        used.append(asyncio.get_running_loop())

    async def main():
        executor = Executor(10, 1000)
        for name in "one", "another":
            await executor.run(make(note, name), {}, ToolContext())
        return asyncio.get_running_loop()

    assert asyncio.run(main()) is not used[0] is used[1]


def test_an_async_tool_that_blocks_times_out_is_named_and_holds_up_no_other(monkeypatch, caplog):
    monkeypatch.setattr(loops, "BLOCKED_SECONDS", 0.1)
    executor, threads = Executor(10, 1000), []

    async def quick():
        return "Done"

    async def both():
        blocks, release = threading.Event(), threading.Event()

        async def in_a_subtask():
            threads.append(threading.current_thread().name)
            blocks.set()
            release.wait()

        async def blocking():
            await asyncio.create_task(in_a_subtask())

        stuck = asyncio.create_task(executor.run(make(blocking, "stuck", timeout=0.5), {}, ToolContext()))
        await asyncio.to_thread(blocks.wait)
        outcomes = [await executor.run(make(quick), {}, ToolContext()), await stuck]
        release.set()
        while executor._shared_loop._pinged_at:  # noqa: ASYNC110 (Another thread clears it.)
            await asyncio.sleep(0.005)
        return [outcomes[0].text, outcomes[1].state]

    assert [asyncio.run(both()) for _ in range(3)] == [["Done", "interrupted"]] * 3
    assert caplog.text.count("tool=stuck blocks its event loop") == 2
    assert threads == ["async-tools", "async-tools", "tool-stuck"]


def test_an_async_call_that_timed_out_before_it_began_never_begins(monkeypatch):
    monkeypatch.setattr(loops, "BLOCKED_SECONDS", 60)
    blocks, release, begun, executor = threading.Event(), threading.Event(), [], Executor(10, 1000)

    async def blocking():
        blocks.set()
        release.wait()

    async def note():
        begun.append(True)

    async def main():
        first = asyncio.create_task(executor.run(make(blocking), {}, ToolContext()))
        await asyncio.to_thread(blocks.wait)
        assert (await executor.run(make(note, timeout=0.01), {}, ToolContext())).state == "interrupted"
        await asyncio.sleep(0)  # A cancelled task learns of it on the loop's next pass.
        release.set()
        await first
        await executor.run(make(blocking), {}, ToolContext())

    asyncio.run(main())
    assert begun == []


def test_a_blocking_tool_learns_that_its_time_is_up():
    seen = queue.Queue()

    def work(given, context):
        seen.put(context.is_cancelled)
        context.ended.wait(15)
        seen.put(context.is_cancelled)

    slow = Tool({"name": "slow", "input_schema": {"type": "object"}}, work, is_blocking=True, timeout=0.5)
    assert asyncio.run(Executor(60, 1000).run(slow, {}, ToolContext())).state == "interrupted"
    assert [seen.get(timeout=15), seen.get(timeout=15)] == [False, True]
