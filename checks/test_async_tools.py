"""What Tooltrail assumes of async tools. The histories are written out, so that each has a known shape."""

import os

import anthropic
import pytest

from chatapp.claude.blocks import result_block
from chatapp.claude.failures import Cause, Failure

REPORT = {"name": "report", "description": "Make the sales report.", "input_schema": {"type": "object"}}
WAIT = {"type": "wait_20261101", "name": "wait", "max_wait_seconds": 600}

REPORT_CALL = {"type": "tool_use", "id": "toolu_report", "name": "report", "input": {}}
WAIT_CALL = {"type": "tool_use", "id": "toolu_wait", "name": "wait", "input": {}}
RUNNING = {"type": "tool_result", "tool_use_id": "toolu_report", "content": "Running.", "status": "running"}
LATE = {**RUNNING, "content": "7 boxes were sold.", "status": "completed"}
WAITED = result_block("toolu_wait", "A result is ready.", is_error=False)

ASKED = [("user", "Make the sales report."), ("assistant", REPORT_CALL)]
AFTER_A_WAIT = [
    *ASKED,
    ("user", RUNNING),
    ("assistant", WAIT_CALL),
    ("user", WAITED, LATE),
    ("user", "Well?"),
]
AFTER_THE_TURN = [*ASKED, ("user", RUNNING), ("assistant", "It is under way."), ("user", LATE)]
FOLDED = [
    *ASKED,
    ("user", result_block("toolu_report", LATE["content"], is_error=False)),
    ("assistant", WAIT_CALL),
    ("user", WAITED),
    ("user", "Well?"),
]


def is_answered(chat, messages):
    for message in messages:
        chat.add(*message)
    return chat.send(chat.turns).stop_reason in ("end_turn", "tool_use")


@pytest.fixture
def capabilities(new_chat):
    chat = new_chat()
    if not chat.provider.has_models_api:
        pytest.skip("This provider has no Models API, so Tooltrail uses no async tools on it.")
    workspace = os.environ.get("ANTHROPIC_WORKSPACE_ID")
    headers = {"anthropic-workspace-id": workspace} if workspace else {}
    with anthropic.Anthropic(default_headers=headers) as client:
        return client.models.retrieve(chat.model).to_dict().get("capabilities") or {}


@pytest.fixture
def supported(capabilities):
    if not capabilities.get("async_tools", {}).get("supported"):
        pytest.skip("This model doesn't support async tools. Name another in TOOLTRAIL_MODEL.")


def test_the_models_api_says_whether_a_model_has_async_tools(capabilities):
    assert isinstance(capabilities["async_tools"]["supported"], bool)


@pytest.mark.usefixtures("supported")
@pytest.mark.parametrize("messages", [AFTER_A_WAIT, AFTER_THE_TURN], ids=["after_a_wait", "after_the_turn"])
class TestALateResult:
    def test_is_accepted(self, new_chat, messages):
        assert is_answered(new_chat(tools=[REPORT, WAIT]), messages)

    def test_is_refused_without_the_wait_tool(self, new_chat, messages):
        with pytest.raises(Failure) as refused:
            is_answered(new_chat(tools=[REPORT]), messages)
        assert refused.value.cause in (
            Cause.REFUSED,
            Cause.SETUP,
            Cause.TOOL,
        )  # The API's words decide which.


def test_a_folded_history_is_accepted_with_its_wait_call_and_no_wait_tool(new_chat):
    """It never skips, because a model without support is where a history is folded."""
    assert is_answered(new_chat(tools=[REPORT]), FOLDED)
