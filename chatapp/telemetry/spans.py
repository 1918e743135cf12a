"""A run's stored rows as spans in OpenTelemetry's GenAI conventions. docs/telemetry.md lists them."""

from dataclasses import replace
from datetime import datetime

from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import SpanKind

from chatapp.claude import demo, diagnostics
from chatapp.claude.providers import DEMO, PROVIDERS
from chatapp.conf import config
from chatapp.models import Assistant, ModelCall, Run, TelemetryRecord, ToolCall
from chatapp.telemetry.content import Content
from chatapp.telemetry.recorder import Recorder, Span


def record(ending: TelemetryRecord, recorder: Recorder) -> list[ReadableSpan]:
    """The spans of what the run did up to this ending, since the one before or since it was imported."""
    run = ending.run
    before = run.telemetry_records.filter(pk__lt=ending.pk).order_by("pk").last()
    requests = run.model_calls.filter(started_at__lte=ending.ended_at).order_by("pk")
    executions = run.tool_calls.filter(created_at__lte=ending.ended_at).order_by("pk")
    since = before.ended_at if before else run.conversation.imported_at
    if since:
        requests = requests.filter(started_at__gt=since)
        executions = executions.filter(created_at__gt=since)
    model_calls = list(requests)
    tool_calls = list(executions.defer("input", "result", "traceback"))
    chats = [_chat(call) for call in model_calls]
    tools = [_tool(call, ending) for call in tool_calls]
    above = _above(ending)
    agent = _agent(ending, model_calls)
    if since and since > run.started_at:  # It was picked up again, and no row says exactly when.
        agent.start = min((span.start for span in chats + tools), default=ending.ended_at)
    if before:
        above.append(agent)
        agent = replace(agent, key=f"{agent.key}/{ending.pk}")
    for span in agent, *chats, *tools:
        span.attributes["gen_ai.conversation.id"] = str(run.conversation.root_id)
    if config().traces_content:
        content = Content(run.conversation, span_count=1 + len(chats) + len(tools))
        for span, model_call in zip(chats, model_calls, strict=True):
            content.add_to_chat(span, model_call)
        for span, tool_call in zip(tools, tool_calls, strict=True):
            content.add_to_tool(span, tool_call)
        content.add_to_agent(agent, ending, model_calls)
    return recorder.record(above, agent, chats + tools, config().traces_content)


def _above(ending: TelemetryRecord) -> list[Span]:
    """For a sub-agent, its parent's run and the call that started it. Only their keys count here."""
    call = ending.run.conversation.parent_call
    if call is None or call.run is None:
        return []
    return [Span(_key_of(call.run), "", ending.ended_at, ending.ended_at, {}), _tool(call, ending)]


def _key_of(run: Run) -> str:
    return f"{run.conversation_id}/run/{run.pk}/{run.started_at}"  # A restored backup gives ids out again.


def _agent(ending: TelemetryRecord, calls: list[ModelCall]) -> Span:
    """It has no usage, because a collector that sums a trace would count that twice."""
    run = ending.run
    if run.options.get("model") == demo.MODEL:
        name = "Scripted demo"
    else:
        name = Assistant.name_of(run.options.get("assistant") or 0)
    if run.conversation.parent_id:
        name += " sub-agent"
    attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": name,
        "user.id": str(run.conversation.owner_id),
        "tooltrail.run.id": run.pk,
        "tooltrail.run.state": ending.state,
        "tooltrail.run.reason": ending.reason,
    }
    if calls:
        attributes["gen_ai.provider.name"] = _provider(calls[-1])
    if config().url:
        attributes["tooltrail.url"] = config().origin + run.conversation.get_absolute_url()
    error_type = ending.reason if ending.state == Run.State.FAILED else ""
    return Span(
        _key_of(run), f"invoke_agent {name}".strip(), run.started_at, ending.ended_at, attributes, error_type
    )


def _chat(call: ModelCall) -> Span:
    miss = diagnostics.cache_miss(call.details)
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": _provider(call),
        "gen_ai.request.model": call.model,
        "gen_ai.request.max_tokens": call.parameters.get("max_tokens"),
        "gen_ai.response.id": call.details.get("id"),
        "gen_ai.response.finish_reasons": [call.stop_reason] if call.stop_reason else None,
        "gen_ai.response.time_to_first_chunk": _seconds(call.started_at, call.first_token_at),
        "anthropic.request.id": call.request_id,
    }
    if miss:
        attributes["tooltrail.cache_miss.reason"] = miss.reason
        attributes["tooltrail.cache_miss.tokens"] = miss.tokens
    if call.input_tokens or call.output_tokens:
        attributes |= {
            "gen_ai.usage.input_tokens": call.input_tokens,
            "gen_ai.usage.output_tokens": call.output_tokens,
            "gen_ai.usage.cache_read.input_tokens": call.cached_tokens,
            "gen_ai.usage.cache_creation.input_tokens": call.usage.get("cache_creation_input_tokens"),
            "tooltrail.usage.dollars": None if call.cost is None else float(call.cost),
            "tooltrail.usage.is_estimated": call.is_estimated,
        }
    key = f"{call.conversation_id}/chat/{call.pk}"
    end = call.ended_at or call.started_at
    error_type = call.failure if call.ended_at else "interrupted"  # Its server died.
    return Span(key, f"chat {call.model}", call.started_at, end, attributes, error_type, SpanKind.CLIENT)


def _tool(call: ToolCall, ending: TelemetryRecord) -> Span:
    """It has no length if the tool never started, or if nobody knows how long it ran."""
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": call.name,
        "gen_ai.tool.call.id": call.tool_use_id,
        "gen_ai.tool.type": "extension" if call.by_server else "function",
        "tooltrail.tool.state": call.state,
        "tooltrail.tool.origin": call.origin,
        "tooltrail.tool.in_background": bool(call.background_at),
        "tooltrail.tool.seconds_to_decision": _seconds(call.created_at, call.decided_at),
    }
    start = call.started_at or call.ended_at or ending.ended_at
    end = call.ended_at if call.ended_at and call.seconds is not None else start
    key = f"{call.conversation_id}/tool/{call.pk}"
    error_type = call.state if call.state in call.FAILED else ""
    return Span(key, f"execute_tool {call.name}", start, end, attributes, error_type)


def _provider(call: ModelCall) -> str:
    if call.model == demo.MODEL:
        return DEMO.traced_as
    return PROVIDERS[call.provider].traced_as


def _seconds(start: datetime | None, end: datetime | None) -> float | None:
    return (end - start).total_seconds() if start and end else None
