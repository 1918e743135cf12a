"""Each cloud's real client, against the local server."""

import google.auth
import pytest
from google.oauth2.credentials import Credentials

from chatapp.claude.providers import PROVIDERS
from chatapp.models import Assistant, CatalogTool, ModelCall
from tests.support.replies import call, error_event, raw_call, reply, thinking, whole


@pytest.fixture
def use(server, api, settings, monkeypatch):
    environment = {
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_REGION": "us-east-1",
        "ANTHROPIC_BEDROCK_BASE_URL": f"{api.url}/bedrock",
        "ANTHROPIC_BEDROCK_MANTLE_BASE_URL": f"{api.url}/bedrock-mantle",
        "ANTHROPIC_VERTEX_BASE_URL": f"{api.url}/vertex",
        "ANTHROPIC_VERTEX_PROJECT_ID": "project",
        "CLOUD_ML_REGION": "global",
        "ANTHROPIC_WORKSPACE_ID": "wrkspc_01Ours",  # Which no cloud may be sent.
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(Credentials, "refresh", lambda self, request: None)
    monkeypatch.setattr(google.auth, "default", lambda **options: (Credentials("dummy"), "project"))

    def use(name):
        settings.TOOLTRAIL_PROVIDER = name
        settings.TOOLTRAIL_MODEL = f"{PROVIDERS[name].model_prefix}claude-sonnet-5-6"
        server.crash()

    return use


@pytest.mark.parametrize(
    ("name", "path", "authorization", "server_tools"),
    [
        ("bedrock", "/model/global.anthropic.claude-sonnet-5-6/invoke-with-response-stream", "AWS4-HMAC", []),
        ("bedrock-mantle", "/v1/messages", "AWS4-HMAC", []),
        ("vertex", "/models/claude-sonnet-5-6:streamRawPredict", "Bearer dummy", ["web_search"]),
    ],
)
def test_a_cloud_runs_the_loop_and_is_sent_only_what_it_takes(
    api, tab, owner, use, name, path, authorization, server_tools
):
    use(name)
    CatalogTool.objects.filter(source="anthropic").update(policy="allow")
    api.will(reply("Half", error_event("throttlingException"), ends=False))
    api.will(reply(thinking("Hm"), call("echo", "a", value="Hà"), call("echo", "b", value=2)))
    tab.ask().has_calls(a="success", b="success").ask()
    assert api.seen[0][0].endswith(path)
    assert api.seen[0][1].startswith(authorization)
    assert [tool["name"] for tool in api.requests[0]["tools"] if "type" in tool] == server_tools
    assert api.requests[-1]["messages"][-1]["content"][-1]["cache_control"] == {
        "type": "ephemeral",
        "ttl": "1h",
    }
    calls = ModelCall.objects.order_by("pk")
    assert [owner.get(f"/model-calls/{each.pk}/request.json").content for each in calls] == api.raw
    assert calls[0].failure == "rate_limit"
    assert calls.last().cost > 0


def test_server_calls_leave_a_history_that_moves_to_a_cloud_without_them(api, tab, use):
    result = whole({"type": "web_search_tool_result", "tool_use_id": "s", "content": []})
    api.will(
        reply(thinking("Hm"), raw_call("web_search", "{}", id="s", type="server_tool_use"), result, "Found.")
    )
    tab.ask()
    use("bedrock")
    tab.ask()
    assert api.messages[1]["content"] == [{"type": "text", "text": "Found."}]


def test_missing_cloud_credentials_are_explained(tab, use, monkeypatch):
    def missing(**options):
        raise google.auth.exceptions.DefaultCredentialsError("None were found")

    monkeypatch.setattr(google.auth, "default", missing)
    use("vertex")
    assert "cloud's credentials" in tab.ask().text


@pytest.mark.parametrize(
    ("model", "version", "effort"),
    [
        ("global.anthropic.claude-sonnet-5-6", "2026-10-21", "max"),
        ("us.anthropic.claude-opus-4-7", "2026-10-21", "max"),
        ("us.anthropic.claude-opus-4-6-v1", "bedrock-2023-05-31", "max"),
        ("us.anthropic.claude-haiku-4-5-20251001-v1:0", "bedrock-2023-05-31", None),
        ("anthropic.claude-3-5-sonnet-20241022-v2:0", "bedrock-2023-05-31", None),
    ],
)
def test_bedrock_gets_the_version_and_the_effort_that_its_model_takes(
    api, tab, use, settings, model, version, effort
):
    use("bedrock")
    settings.TOOLTRAIL_MODEL = model
    Assistant.objects.create(name="Deep", is_default=True, effort="max")
    assert tab.ask().text == "HelloOK."
    (body,) = api.requests
    assert (body["anthropic_version"], body.get("output_config", {}).get("effort")) == (version, effort)
