"""The tool calls that one run has going. The pool lasts as long as the lease, so they can outlive a step."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any, Concatenate, ParamSpec
from zoneinfo import ZoneInfo

from django.utils import timezone

from chatapp.claude.blocks import Json
from chatapp.db import thread_pools
from chatapp.files import outputs
from chatapp.files.attachments import BranchFiles
from chatapp.models import Run
from chatapp.runs import late_results
from chatapp.runs.earlier_results import BranchResults
from chatapp.runs.lease import Lease, LeaseLost
from chatapp.runs.steps import Step
from chatapp.runs.tool_calls import News, Report, Start
from chatapp.toolbox.permissions import Servers
from chatapp.waits import server_question
from tools import ToolContext
from tools.execution import Executor
from tools.needs import Need
from tools.results import Outcome, raised
from tools.text import clean, mask_secrets, shorten

logger = logging.getLogger(__name__)

P = ParamSpec("P")

PROGRESS_SECONDS = 0.25
BACKGROUND_PROGRESS_SECONDS = 1
LONGEST_WAIT = timedelta(seconds=30)  # In case the event of what a person did was lost between nodes.
# Once a call has ended, the others get this long for each call, so that one transaction stores them all.
GATHER_SECONDS = 0.004


class ToolPool:
    def __init__(self, lease: Lease, executor: Executor, servers: Servers) -> None:
        self._lease = lease
        self._executor = executor
        self._servers = servers
        self._running: dict[int, _Execution] = {}
        self._cancelled: list[asyncio.Task[Report]] = []

    async def write(
        self, transition: Callable[Concatenate[Run, News, P], Step], /, *args: P.args, **kw: P.kwargs
    ) -> Step:
        """Call `transition(run, news, …)` with the news of our calls, and start or cancel as it says."""
        reports = [each.take_news() for each in self._running.values() if each.has_news]
        ended = {report.call_id for report in reports if report.outcome}
        tools = {call_id: each.start.tool for call_id, each in self._running.items() if call_id not in ended}
        news = News(reports, tools, self._lease.draining, self._servers)
        step = await self._lease.write(transition, news, *args, **kw)
        for call_id in ended:  # Only now: if the write fails, `aclose` keeps their results.
            execution = self._running.pop(call_id)
            if execution.has_timed_out:
                execution.keep_late_result()
        for call_id in self._running.keys() - step.running:
            self._cancel(call_id)
        self._running |= {each.call_id: _Execution(each, self._lease, self._executor) for each in step.starts}
        if asking := {call_id: each for call_id, each in self._running.items() if each.question}:
            responses = await self._lease.with_retries(
                thread_pools.read, partial(server_question.live_results, list(asking))
            )
            for each in asking.values():
                each.take_response(responses)
        return step

    async def wait(self, others: Collection[asyncio.Future[Any]] = (), until: datetime | None = None) -> bool:
        """Wait for news of a call or a person, one of `others`, or `until`. Returns whether there is news."""
        tasks = [each.task for each in self._running.values()]
        until = min(filter(None, [until, timezone.now() + LONGEST_WAIT]))
        while True:
            seconds = (until - timezone.now()).total_seconds()
            if tasks:
                seconds = min(seconds, PROGRESS_SECONDS)
            if await self._lease.wait([*tasks, *others], seconds):
                return True
            if any(task.done() for task in tasks):
                await asyncio.wait(tasks, timeout=GATHER_SECONDS * len(tasks))
            if any(each.has_news for each in self._running.values()):
                return True
            if any(other.done() for other in others) or until <= timezone.now():
                return False

    async def aclose(self) -> None:
        for call_id in list(self._running):
            self._cancel(call_id)
        await asyncio.gather(*self._cancelled, return_exceptions=True)

    def _cancel(self, call_id: int) -> None:
        execution = self._running.pop(call_id)
        execution.stop()
        execution.keep_late_result()
        self._cancelled.append(execution.task)


class _Execution:
    def __init__(self, start: Start, lease: Lease, executor: Executor) -> None:
        self.start = start
        self._reported = Report(start.call_id, timezone.now())
        self._progress = ""
        self._quiet_until = 0.0
        self._questions: list[tuple[Need, asyncio.Future[Json]]] = []  # The user sees one at a time.
        self._lease = lease
        self._executor = executor
        files = BranchFiles(lease.claim.conversation_id, lease.claim.root_id, start.message_id)
        context = ToolContext(start.user, ZoneInfo(start.time_zone), start.tool_use_id, self._note, files)
        context = replace(context, results=BranchResults(lease.claim.conversation_id, start.message_id))
        context = replace(context, about=start.about, answers=start.answers, on_question=self._ask)
        self._execution = executor.start(start.tool, start.input, context)
        self.has_timed_out = False
        self.task = asyncio.create_task(self._run())

    def stop(self) -> None:
        self._execution.stop()
        self.task.cancel()

    def keep_late_result(self) -> None:
        """Call once another ending is stored for it, or its run is no longer ours."""

        async def keep(outcome: Outcome) -> None:
            report = await self._report(outcome)
            claim = self._lease.claim
            try:
                record = partial(late_results.record, claim.conversation_id, report)
                await self._lease.with_retries(thread_pools.write, record)
            except LeaseLost:
                record = partial(
                    late_results.record_without_chat, claim.root_id, self.start.tool_use_id, report
                )
                await self._lease.with_retries(thread_pools.write, record)

        self._executor.on_late_result(self._execution, keep)

    @property
    def question(self) -> Need | None:
        return next((need for need, response in self._questions if not response.done()), None)

    def take_response(self, responses: dict[str, Json]) -> None:
        for need, response in self._questions:
            key = need.requests[0]["key"]
            if key in responses and not response.done():
                response.set_result(responses[key])

    @property
    def has_news(self) -> bool:
        has_progress = self._progress != self._reported.progress and time.monotonic() >= self._quiet_until
        return self.task.done() or has_progress or self.question != self._reported.question

    def take_news(self) -> Report:
        if not self.task.done():
            self._reported = replace(self._reported, progress=self._progress, question=self.question)
            if self.start.tool.background:
                self._quiet_until = time.monotonic() + BACKGROUND_PROGRESS_SECONDS
            return self._reported
        if error := self.task.exception():
            logger.error(
                "toolUseId=%s has a result that can't be used", self.start.tool_use_id, exc_info=error
            )
            return replace(self._reported, outcome=raised(error))
        return self.task.result()

    async def _run(self) -> Report:
        try:
            outcome = await self._execution.outcome()
        finally:
            for _need, response in self._questions:
                if not response.done():
                    response.set_result({"action": "cancel"})
        self.has_timed_out = not self._execution.ending.done()
        return await self._report(outcome)

    async def _report(self, outcome: Outcome) -> Report:
        claim = self._lease.claim
        start = self.start
        report = replace(self._reported, outcome=outcome, ended_at=timezone.now())
        if outcome.images or outcome.outputs or outcome.sources:
            kept = await asyncio.to_thread(outputs.keep, claim.root_id, outcome)
            report = replace(
                report, outcome=kept.outcome, images=kept.images, outputs=kept.outputs, sources=kept.sources
            )
            outcome = kept.outcome
        state: str = outcome.state
        if outcome.need:
            state = f"waits: {outcome.need.kind}"
        elif outcome.ruling is not None:
            state = "was judged by its rule"
        logger.info("run=%s toolUseId=%s tool=%s %s", claim.run_id, start.tool_use_id, start.tool.name, state)
        return report

    async def _ask(self, question: Need) -> Json:
        response = asyncio.get_running_loop().create_future()
        self._questions.append((question, response))
        return dict(await response)

    def _note(self, progress: str) -> None:
        self._progress = shorten(clean(mask_secrets(progress[:1000])), 200)
