import asyncio
import contextlib
import queue
import threading
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import pytest

from tests.support import PATIENCE
from tests.support.definitions import tool_of
from tools import ToolContext, tool
from tools.definition import Tool
from tools.execution import Executor
from tools.hosting import Host


def make(function, name="it", **options):
    schema = {"name": name, "description": "A test.", "input_schema": {"type": "object"}}
    return tool_of(tool(schema=schema, **options)(function))


def run(function, **options):
    return asyncio.run(Executor(10, Host(1000).run).run(make(function, **options), {}, ToolContext()))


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
            await asyncio.sleep(5)

    assert run(stubborn, timeout=0.01).state == "interrupted"


def test_a_call_that_is_stopped_before_it_begins_never_begins():
    begun = []

    async def main():
        execution = Executor(10, Host(1000).run).start(make(lambda: begun.append(True)), {}, ToolContext())
        execution.stop()
        return await execution.ending

    assert (asyncio.run(main()), begun) == (None, [])


def test_a_result_outlasts_a_stop_that_comes_during_the_clean_up():
    async def main():
        cleaning = asyncio.Event()

        @contextlib.asynccontextmanager
        async def around():
            yield
            cleaning.set()
            await asyncio.Event().wait()

        async def pay():
            return "Paid"

        execution = Executor(10, Host(1000, around_async=around).run).start(make(pay), {}, ToolContext())
        await cleaning.wait()
        execution.stop()
        return await execution.ending

    assert asyncio.run(main()).text == "Paid"


def test_a_blocking_tool_learns_that_its_time_is_up():
    seen = queue.Queue()

    def work(given, context):
        seen.put(context.is_cancelled)
        context.ended.wait(PATIENCE)
        seen.put(context.is_cancelled)

    slow = Tool({"name": "slow", "input_schema": {"type": "object"}}, work, is_blocking=True, timeout=0.5)
    assert asyncio.run(Executor(60, Host(1000).run).run(slow, {}, ToolContext())).state == "interrupted"
    assert [seen.get(timeout=PATIENCE), seen.get(timeout=PATIENCE)] == [False, True]
