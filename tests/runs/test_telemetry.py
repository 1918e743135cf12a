import json
import signal
import subprocess
import sys
from datetime import timedelta

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.files.uploadedfile import SimpleUploadedFile

from chatapp import environment
from chatapp.conversations import deletion
from chatapp.models import Conversation, ModelCall, Run, TelemetryRecord
from chatapp.telemetry import content, sender
from tests.support.collector import Collector
from tests.support.replies import Gate, Refusal, call, raw_call, reply, text, thinking, whole
from tests.support.sub_agents import delegating
from tests.support.tab import eventually

ENDPOINT, CONTENT = "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
AGENT, CHAT = "invoke_agent Default", "chat claude-sonnet-5-6"


@pytest.fixture
def collector():
    collector = Collector()
    yield collector
    collector.close()


@pytest.fixture
def trace_with(collector, server, settings, monkeypatch):
    monkeypatch.setattr(sender, "POLL_SECONDS", 0.02)
    monkeypatch.setattr(sender, "RETRY_AFTER", timedelta(seconds=0.05))

    def trace_with(**variables):
        for name, value in {ENDPOINT: collector.url, **variables}.items():
            monkeypatch.setenv(name, value)
        settings.TOOLTRAIL_TRACES, settings.TOOLTRAIL_TRACES_CONTENT = environment.traces()
        server.crash()
        return collector

    return trace_with


def names(spans):
    return [span.name for span in spans]


def errors(spans):
    assert all(span.has_failed == ("error.type" in span.attributes) for span in spans)
    return [span.attributes.get("error.type") for span in spans]


def all_sent():
    eventually(lambda: not TelemetryRecord.objects.exclude(send_at=None).exists())


def test_a_run_is_one_trace_in_the_conventions(api, tab, trace_with):
    collector = trace_with(
        OTEL_EXPORTER_OTLP_HEADERS="authorization=Bearer%20abc",
        OTEL_EXPORTER_OTLP_COMPRESSION="gzip",
        OTEL_RESOURCE_ATTRIBUTES="team=sales",
    )
    usage = {"input_tokens": 10, "cache_read_input_tokens": 200, "cache_creation_input_tokens": 30}
    api.will(reply(call("echo", "a", value=1), usage={**usage, "output_tokens": 5}))
    tab.ask()
    agent, chat, tool, answer = spans = collector.trace(4)
    assert names(spans) == [AGENT, CHAT, "execute_tool echo", CHAT]
    assert errors(spans) == [None] * 4
    assert agent.start <= chat.start < chat.end <= tool.end <= answer.start < answer.end <= agent.end
    assert {span.attributes["gen_ai.conversation.id"] for span in spans} == {str(tab.id)}
    assert [span.attributes["gen_ai.operation.name"] for span in spans] == [
        n.split()[0] for n in names(spans)
    ]
    assert chat.attributes.items() >= {
        ("gen_ai.provider.name", "anthropic"),
        ("gen_ai.request.model", "claude-sonnet-5-6"),
        ("gen_ai.response.id", next(iter(api.diagnosed))),
        ("gen_ai.usage.input_tokens", 240),
        ("gen_ai.usage.cache_read.input_tokens", 200),
        ("gen_ai.usage.cache_creation.input_tokens", 30),
        ("gen_ai.usage.output_tokens", 5),
        ("tooltrail.usage.dollars", float(ModelCall.objects.earliest("pk").cost)),
    }
    assert tool.attributes.items() >= {("gen_ai.tool.name", "echo"), ("gen_ai.tool.call.id", "a")}
    assert agent.resource.items() >= {("service.name", "tooltrail"), ("team", "sales")}
    [request] = collector.requests
    assert (request.path, request.headers["authorization"]) == ("/v1/traces", "Bearer abc")
    tab.ask(tools_off=["echo"])
    eventually(lambda: len(collector.spans) == 6)
    assert collector.spans[4].trace != agent.trace
    assert collector.spans[4].attributes["tooltrail.cache_miss.reason"] == "tools_changed"


def private_run(api, tab):
    api.will(reply(thinking("private thought"), "private words", call("fail", "a", message="private input")))
    api.will(Refusal(403, message="private refusal"))
    tab.ask("private question")


def test_no_content_leaves_without_the_opt_in(api, tab, trace_with):
    collector = trace_with()
    private_run(api, tab)
    assert errors(collector.trace(4)) == ["permission", None, "error", "permission"]
    for words in b"private", b"Traceback", b"owner", api.system[:20].encode():
        assert words not in collector.requests[0].body


def test_with_the_opt_in_content_is_in_the_conventions_shapes(api, tab, trace_with):
    collector = trace_with(**{CONTENT: "SPAN_ONLY"})
    private_run(api, tab)
    agent, chat, tool, refused = collector.trace(4)
    question = {"role": "user", "parts": [{"type": "text", "content": "private question"}]}
    parts = [
        {"type": "reasoning", "content": "private thought"},
        {"type": "text", "content": "private words"},
        {"type": "tool_call", "id": "a", "name": "fail", "arguments": {"message": "private input"}},
    ]
    response = {"role": "assistant", "parts": parts}
    result = {"type": "tool_call_response", "id": "a", "response": api.results["a"]["content"]}
    assert json.loads(agent.attributes["gen_ai.input.messages"]) == [question]
    assert json.loads(chat.attributes["gen_ai.system_instructions"])[0]["content"] == api.system
    assert json.loads(chat.attributes["gen_ai.output.messages"]) == [
        {**response, "finish_reason": "tool_use"}
    ]
    sent = json.loads(refused.attributes["gen_ai.input.messages"])
    assert sent == [question, response, {"role": "tool", "parts": [result]}]
    assert tool.attributes["gen_ai.tool.call.arguments"] == '{"message":"private input"}'
    assert "Traceback" in tool.events[0]["exception.stacktrace"]
    assert agent.message == refused.message == "private refusal"


def test_long_content_is_cut_with_a_mark_and_files_are_only_named(api, tab, trace_with, monkeypatch):
    monkeypatch.setattr(content, "LONGEST_HISTORY", 3000)
    collector = trace_with(**{CONTENT: "true"})
    found = whole(
        {"type": "web_search_tool_result", "tool_use_id": "s", "content": [{"encrypted_content": "Zx"}]}
    )
    search = raw_call("web_search", "{}", id="s", type="server_tool_use")
    api.will(reply(search, found, call("echo", "a", value="à" * 50_000), call("draw", "b")))
    tab.ask("y" * 50_000)
    sent = json.loads(collector.trace(6)[-1].attributes["gen_ai.input.messages"])
    assert "earlier messages are left out" in sent[0]["parts"][0]["content"]
    assert sent[-1]["parts"][0]["response"].endswith("… [cut in this trace, from 50,000 characters]")
    assert "[image: " in sent[-1]["parts"][1]["response"]
    assert len(collector.requests[0].body) < 20_000
    assert b"encrypted_content" not in collector.requests[0].body


def test_an_approval_and_a_restart_leave_one_trace(api, tab, server, trace_with):
    collector = trace_with()
    api.will(reply(call("pay", "a"), call("pay", "b")))
    tab.send().until("waiting").click("Deny").has_calls(b="denied")
    server.crash()
    tab.click("Approve").until("idle")
    _, _, denied, paid, _ = spans = collector.trace(5)
    assert errors(spans) == [None] * 5
    assert (denied.attributes["tooltrail.tool.state"], denied.start) == ("denied", denied.end)
    assert paid.attributes["tooltrail.tool.seconds_to_decision"] > 0


def test_retry_goes_on_in_the_same_trace(api, tab, trace_with):
    collector = trace_with()
    api.will(reply(call("echo", "a", value=1)), Refusal(402), Refusal(529))
    tab.ask()
    collector.trace(4)
    tab.click("Retry").shows("OK.")
    spans = collector.trace(7)
    assert names(spans[3:]) == [CHAT, AGENT, CHAT, CHAT]
    assert errors(spans) == ["billing", None, None, "billing", None, "overloaded", None]
    assert (spans[4].parent, spans[6].parent) == (spans[0].id, spans[4].id)


def test_a_run_that_is_taken_over_shows_what_the_crash_cut(api, tab, server, marks, trace_with):
    collector = trace_with()
    api.will(reply(text("Once", Gate())), reply(call("write", "a")))
    tab.send().shows("Once")
    server.crash()
    eventually(lambda: marks.count("a"))
    server.crash()
    assert errors(collector.trace(5)) == [None, "interrupted", None, "interrupted", None]


def test_stop_is_no_error(api, tab, trace_with):
    collector = trace_with()
    api.will(reply(text("Once", Gate())))
    tab.send().shows("Once").stop()
    spans = collector.trace(2)
    assert (errors(spans), spans[0].attributes["tooltrail.run.state"]) == ([None, None], "stopped")


def test_a_background_call_spans_the_responses_that_it_outlives(async_api, tab, marks, trace_with):
    collector = trace_with()
    async_api.will(reply(call("build", "a")), reply("Started."))
    tab.send().shows("You can go on chatting")
    marks.release("a")
    _, _, build, started, _ = collector.trace(5)
    assert build.attributes["tooltrail.tool.in_background"]
    assert build.end > started.end


def test_the_demo_says_that_it_is_scripted(tab, trace_with, monkeypatch):
    collector = trace_with()
    monkeypatch.setattr("chatapp.claude.client.has_credentials", lambda provider: False)
    tab.ask()
    chat, *_, agent = eventually(lambda: collector.spans)
    assert (agent.name, chat.attributes["gen_ai.provider.name"]) == ("invoke_agent Scripted demo", "demo")
    assert "gen_ai.usage.input_tokens" not in chat.attributes


def test_of_an_imported_run_only_what_happens_here_is_sent(api, tab, open_tab, owner, trace_with):
    api.will(Refusal(402), reply(call("pay", "a")))
    failed, waiting = tab.ask(), open_tab().send().until("waiting")
    assert not TelemetryRecord.objects.exists()
    collector = trace_with()
    for each in waiting, failed:
        data = owner.get(f"/c/{each.id}/export/tooltrail/").content
        owner.post("/import/", {"file": SimpleUploadedFile("chat.json", data)})
    assert (Run.objects.count(), TelemetryRecord.objects.count()) == (4, 0)
    open_tab(Conversation.objects.exclude(imported_at=None).latest("imported_at").pk).click("Retry")
    assert errors(collector.trace(2)) == [None, None]


def test_a_sampler_keeps_or_drops_a_run_whole(api, open_tab, trace_with):
    collector = trace_with(OTEL_TRACES_SAMPLER="parentbased_traceidratio", OTEL_TRACES_SAMPLER_ARG="0")
    api.will(Refusal(402))
    open_tab().ask().click("Retry").shows("OK.").until("idle")
    all_sent()
    assert (TelemetryRecord.objects.count(), collector.requests) == (2, [])


def test_runs_go_on_while_the_collector_hangs_or_fails_and_are_sent_later(tab, trace_with, caplog):
    collector = trace_with()
    collector.status = 500
    collector.may_answer.clear()
    tab.ask()
    eventually(lambda: collector.requests)
    tab.ask().ask()
    assert len(collector.requests) == 1
    collector.status = 200
    collector.may_answer.set()
    all_sent()
    assert len({span.id for span in collector.spans}) == len(collector.spans) == 6
    assert [request.body for request in collector.requests].count(collector.requests[0].body) == 2
    caplog.clear()


def test_only_one_node_claims_an_ending_and_none_a_stale_or_deleted_one(open_tab, settings, caplog):
    settings.TOOLTRAIL_TRACES = True
    stale, deleted, fresh = (open_tab().ask().id for _ in range(3))
    TelemetryRecord.objects.filter(run__conversation=stale).update(ended_at="2020-01-01T00:00Z")
    Conversation.objects.filter(pk=deleted).update(erase_at="2020-01-01T00:00Z")
    seen_by_another = TelemetryRecord.objects.get(run__conversation=fresh)
    assert (sender._claim(), sender._claim()) == (seen_by_another, None)
    assert not sender._reschedule(seen_by_another, None)
    assert "couldn't be sent for a day" in caplog.text
    deletion.erase([deleted])
    assert TelemetryRecord.objects.count() == 2


def test_a_server_reads_its_env_file_and_stops_while_the_collector_hangs(api, process, collector):
    variables = {
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{collector.url}/own",
        "OTEL_EXPORTER_OTLP_TIMEOUT": "600",
        "OTEL_EXPORTER_OTLP_HEADERS": "Authorization: Bearer hush",
        "OTEL_SERVICE_NAME": "helpdesk",
    }
    (process.home / ".env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
    tab = process.start().create_admin().tab().ask()
    assert collector.trace(2)[0].resource["service.name"] == "helpdesk"
    collector.may_answer.clear()
    tab.ask()
    eventually(lambda: len(collector.requests) == 2)
    assert process.kill(signal.SIGTERM) == 0
    assert collector.requests[0].path == "/own"
    assert "Header format invalid" in process.log.read_text()
    assert "hush" not in process.log.read_text()


@pytest.mark.slow
def test_without_an_endpoint_the_sdk_is_not_imported(process):
    code = """
import asyncio, sys
import chatapp.asgi
from chatapp.server import runtime
async def start():
    runtime.current()
    print([name for name in sys.modules if name.startswith(("opentelemetry.sdk", "opentelemetry.exporter"))])
asyncio.run(start())
"""
    done = subprocess.run(
        [sys.executable, "-c", code], env=process.environment, capture_output=True, text=True
    )
    assert done.stdout == "[]\n"


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, (True, False)),
        ({ENDPOINT: " ", CONTENT: "true", "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, (False, False)),
        ({"OTEL_SDK_DISABLED": "TRUE", "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, (False, False)),
        ({"OTEL_TRACES_EXPORTER": "none"}, (False, False)),
        ({CONTENT: "NO_CONTENT"}, (True, False)),
        ({CONTENT: "EVENT_ONLY"}, (True, False)),
        ({CONTENT: "SPAN_AND_EVENT"}, (True, True)),
        (
            {"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc", "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "http/protobuf"},
            (True, False),
        ),
        ({"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, 'PROTOCOL is "grpc", but .* only as http/protobuf'),
        ({ENDPOINT: "localhost:4318"}, f"{ENDPOINT} must be an address"),
        ({CONTENT: "yes"}, f"{CONTENT} must be one of"),
    ],
)
def test_the_variables(monkeypatch, variables, expected):
    for name, value in {ENDPOINT: "http://localhost:4318", **variables}.items():
        monkeypatch.setenv(name, value)
    if isinstance(expected, tuple):
        assert environment.traces() == expected
    else:
        with pytest.raises(ImproperlyConfigured, match=expected):
            environment.traces()


def test_a_sub_agent_is_under_its_call_in_the_same_trace(api, tab, trace_with):
    collector = trace_with()
    api.will(delegating(api, a=[reply(call("echo", value=1))]))
    tab.ask()
    spans = {span.name: span for span in collector.trace(8)}
    assert spans[f"{AGENT} sub-agent"].parent == spans["execute_tool delegate"].id
    assert spans["execute_tool echo"].parent == spans[f"{AGENT} sub-agent"].id
    assert {span.attributes["gen_ai.conversation.id"] for span in collector.spans} == {str(tab.id)}
