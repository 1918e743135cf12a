"""One model call: plan the request, stream the response, and have it stored."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar

from django.db import Error
from django.utils import timezone

from chatapp.claude import citations, stream
from chatapp.claude.blocks import Json
from chatapp.claude.client import ModelApi
from chatapp.claude.failures import Failure
from chatapp.conf import config
from chatapp.db import events, thread_pools
from chatapp.files.outputs import Kept
from chatapp.models import Branch
from chatapp.runs import container_files, model_calls, planning, responses, spending, steps, summaries
from chatapp.runs.lease import Lease, LeaseLost
from chatapp.runs.steps import Request, Step
from chatapp.runs.tool_pool import ToolPool

T = TypeVar("T")

CHECKPOINT_SECONDS = 5
FETCH_AFTER_STOP_SECONDS = 10
# A response ends right after its last block. Starting that call early would only cost a transaction.
LAST_BLOCK_SECONDS = 0.03


async def call_model(lease: Lease, api: ModelApi, tools: ToolPool, request: Request) -> Step:
    async with _task(_prepare(lease, api, request)) as preparing:
        if not await _unless_stopped(tools, preparing):
            return await tools.write(steps.advance)
    plan = preparing.result()
    claim = lease.claim
    lease.history = plan.branch
    call = await lease.with_retries(thread_pools.write, partial(model_calls.begin, claim, request, plan))
    if plan.leaves_more_out:
        await lease.write(model_calls.show_omissions)
    response = stream.Response(plan.taken_ids)
    try:
        if plan.summary:
            return await _summarize(lease, api, tools, plan, response)
        return await _respond(lease, api, tools, plan, response, request)
    except LeaseLost:
        await thread_pools.write(spending.charge_dropped, call, response, plan.tokens_about)
        raise


async def _summarize(
    lease: Lease, api: ModelApi, tools: ToolPool, plan: planning.Plan, response: stream.Response
) -> Step:
    """Nobody is shown it as it streams, and no call in it starts."""
    await lease.write(summaries.begin)
    async with _task(stream.read(api.stream(plan.request, config().stream_timeout), response)) as reading:
        await _unless_stopped(tools, reading)
    failure = None if reading.cancelled() else reading.result()
    return await tools.write(summaries.finish, plan, response, failure)


async def _unless_stopped(tools: ToolPool, task: asyncio.Task[Any]) -> bool:
    """Wait for `task`, and store the news of calls meanwhile. Returns False if the user pressed Stop."""
    while not task.done():
        if await tools.wait([task]) and (await tools.write(model_calls.go_on)).leaves:
            return False
    return True


async def _respond(
    lease: Lease,
    api: ModelApi,
    tools: ToolPool,
    plan: planning.Plan,
    response: stream.Response,
    request: Request,
) -> Step:
    claim = lease.claim
    streamed = events.Streamed(claim.conversation_id, request.response_id, response)
    events.publish(streamed)
    closed = asyncio.Event()  # Set by a call that can start early, a server call, or the latter's result.
    made: dict[str, Kept] = {}

    origins = citations.Origins(plan.sent)

    def on_event(event: Json) -> None:
        if "citation" in event.get("delta", {}):
            citation = response.block_at(event["index"]).fields["citations"][-1]
            origins.add_to(citation, [block.fields for block in response.blocks])
        events.publish(streamed)
        if event["type"] == "content_block_stop":
            block = response.block_at(event["index"])
            if block.is_by_server or block.fields.get("name") in plan.early_tools:
                closed.set()

    async def read_and_fetch() -> Failure | None:
        arriving = api.stream(plan.request, config().stream_timeout)
        failure = await stream.read(arriving, response, on_event)
        await container_files.fetch(api, claim.root_id, response, made)
        return failure

    try:
        async with _task(read_and_fetch()) as reading:
            await _follow(lease, tools, reading, streamed, closed)
        if reading.cancelled():  # By Stop. The files that were finished are still the user's.
            with suppress(TimeoutError):
                async with asyncio.timeout(FETCH_AFTER_STOP_SECONDS):
                    await container_files.fetch(api, claim.root_id, response, made)
        failure = None if reading.cancelled() else reading.result()
        thread_pools.keep_place()
        return await tools.write(model_calls.finish, plan, response, failure, made)
    finally:
        events.publish(events.StreamEnded(streamed.conversation_id, streamed.message_id))


@asynccontextmanager
async def _task(work: Coroutine[Any, Any, T]) -> AsyncIterator[asyncio.Task[T]]:
    task = asyncio.create_task(work)
    try:
        yield task
    finally:
        task.cancel()
        await asyncio.wait([task])


async def _prepare(lease: Lease, api: ModelApi, request: Request) -> planning.Plan:
    branch = Branch(lease.claim.conversation(), request.leaf_id, lease.history)
    model = await api.model(request.options.model)
    make_plan = partial(planning.plan, branch, request.options, model, request.wants_summary)
    plan = await lease.with_retries(thread_pools.read, make_plan)
    if plan.to_upload:
        uploaded = await container_files.upload(api, lease.claim.root_id, plan.to_upload)
        plan = await lease.with_retries(thread_pools.read, partial(make_plan, uploaded))
    return plan


async def _follow(
    lease: Lease,
    tools: ToolPool,
    reading: asyncio.Task[Any],
    streamed: events.Streamed,
    closed: asyncio.Event,
) -> None:
    """Until the stream ends, or the user presses Stop."""
    checkpoint_at = timezone.now() + timedelta(seconds=CHECKPOINT_SECONDS)
    while not reading.done():
        async with _task(closed.wait()) as closing:
            has_news = await tools.wait([reading, closing], until=checkpoint_at)
        if closed.is_set():
            await asyncio.wait([reading], timeout=LAST_BLOCK_SECONDS)
        if reading.done():
            return
        so_far = streamed.response.content() if closed.is_set() else None
        closed.clear()
        if (has_news or so_far) and (await tools.write(model_calls.go_on, so_far)).leaves:
            return
        if timezone.now() >= checkpoint_at and not reading.done():
            try:
                await thread_pools.write(
                    responses.checkpoint, streamed.message_id, streamed.response.content()
                )
            except Error as error:  # The stream goes on, and the write at its end is retried.
                lease.report(error)
            checkpoint_at = timezone.now() + timedelta(seconds=CHECKPOINT_SECONDS)
