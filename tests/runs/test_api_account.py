"""What the API's account needs or forbids: a workspace, tools that are turned off, and asking again."""

import pytest

from chatapp.claude.failures import Cause, from_error
from chatapp.models import CatalogTool, Run
from tests.support.files import upload
from tests.support.replies import Refusal

OURS = "wrkspc_01Ours"


@pytest.fixture
def untied_key(api, server, monkeypatch):
    """Restarts the server with this in ANTHROPIC_WORKSPACE_ID."""

    def untied_key(named):
        api.workspace_id = OURS
        monkeypatch.setenv("ANTHROPIC_WORKSPACE_ID", named)
        server.crash()

    return untied_key


def test_the_workspace_is_named_to_the_messages_models_and_files_apis(api, untied_key, open_tab, owner):
    api.offer_async_tools()
    api.models["claude-sonnet-5-6"]["max_tokens"] = 777
    untied_key(f" {OURS}\n")
    CatalogTool.objects.filter(name="code_execution").update(policy="allow")
    api.will(api.workspace.ran("s", api.workspace.add("out.txt", "text/plain", b"1")))
    tab = open_tab()
    ticket = upload(owner, tab.id, b"a,b", "in.csv")["ticket"]
    tab.ask(attachments=[ticket]).has_calls(s="success").shows("out.txt")
    assert api.requests[0]["max_tokens"] == 777
    assert api.messages[0]["content"][-1]["type"] == "container_upload"


@pytest.mark.parametrize("named", ["", "Default", "wrkspc_01Theirs", "“wrkspc_01Ours”\nx: y"])
def test_a_missing_or_wrong_workspace_names_the_setting(untied_key, open_tab, named):
    untied_key(named)
    open_tab().ask().shows("Set ANTHROPIC_WORKSPACE_ID")
    assert Run.objects.get().model_calls.count() == 1


@pytest.mark.parametrize("name", ["web_search", "web_fetch"])
def test_a_tool_that_the_organization_has_turned_off_is_named(api, tab, name):
    CatalogTool.objects.filter(source="anthropic").update(policy="allow")
    api.turned_off = [name]
    tab.ask().shows(f"has turned {name} off")
    assert (len(api.raw), "permissions" in tab.text) == (1, False)
    tab.do("retry", tools_off=[name]).shows("OK.")


@pytest.mark.parametrize(
    ("status", "message", "code", "cause"),
    [
        (400, "This API key is not scoped to a workspace, so this request must…", None, Cause.WORKSPACE),
        (400, "You have reached your specified workspace API usage limits.", None, Cause.BILLING),
        (403, "Web search is not enabled for this organization", None, Cause.WEB_SEARCH_OFF),
        (400, "tools.2: web_fetch has been disabled by an administrator", None, Cause.WEB_FETCH_OFF),
        (
            400,
            "Your organization doesn't allow this.",
            "organization_url_fetch_disabled",
            Cause.WEB_FETCH_OFF,
        ),
        (400, "messages.0: 'web search is disabled' is not a valid block", None, Cause.REFUSED),
    ],
)
def test_the_accounts_faults_are_told_from_their_neighbours(status, message, code, cause):
    body = Refusal(status, message=message, details={"error_code": code}).body
    assert from_error(status, body, {}).cause == cause


@pytest.mark.parametrize(
    ("status", "header", "requests"), [(529, "false", 1), (429, "false", 1), (401, "true", 2)]
)
def test_x_should_retry_outranks_the_status(api, tab, status, header, requests):
    api.will(Refusal(status, headers={"x-should-retry": header}))
    tab.ask().shows("OK." if header == "true" else "Retry")
    assert len(api.raw) == requests


def test_web_fetch_is_limited_and_takes_no_url_from_a_tools_result(api, tab):
    CatalogTool.objects.filter(name="web_fetch").update(policy="allow")
    tab.ask()
    offered = api.tools["web_fetch"]
    assert (offered["max_uses"], offered["url_sources"]) == (10, {"client_tool_results": {"type": "none"}})


def test_a_refused_tool_of_our_own_is_not_taken_for_web_search(api, tab):
    api.will(
        Refusal(400, message="tools.1.custom.input_schema: web_search_helper is disabled in this schema")
    )
    tab.ask().shows("OK.")
    assert len(api.requests[1]["tools"]) == len(api.requests[0]["tools"]) - 1
