"""Exports of a conversation that was stopped, or still waits."""

import json

import pytest

from chatapp.exchange.exporting import export
from chatapp.models import Conversation
from chatapp.render import markdown
from chatapp.render.viewer import ADMIN
from tests.support import rules
from tests.support.files import imported
from tests.support.replies import Gate, call, reply, text
from tests.support.tab import soup


def exported(id_, format):
    return export(Conversation.objects.get(pk=id_), format, ADMIN)


@pytest.mark.parametrize("fence", ["```python", "~~~~"])
def test_markdown_closes_a_code_block_that_stop_left_open(api, tab, fence):
    gate = Gate()
    api.will(reply(text(f"Here:\n\n{fence}\nx = 1\n", gate, "y = 2")))
    tab.send().shows("x = 1").stop()
    gate.open()
    page = soup("".join(markdown.render(exported(tab.ask("Next").id, "markdown"))))
    assert [each.text for each in page.select("pre")][1:] == ["x = 1\n", "Next\n"]
    assert [each.text for each in page.select("em")] == ["The reply ends inside this code block.", "Stopped."]


def test_messages_keeps_finished_results_during_an_approval_and_imports_as_one_turn(api, tab, owner):
    api.will(reply(call("echo", "a", value="Found"), call("pay", "b")))
    body = json.loads(exported(tab.send().until("waiting").id, "messages"))
    rules.check(body, {})
    first, second = body["messages"][-1]["content"]
    assert "Found" in str(first["content"])
    assert "had not ended" in str(second["content"])
    bundle = imported(owner, body)
    assert [each.kind for each in bundle.messages] == ["user", "assistant", "results"]
    assert [each["type"] for each in bundle.messages[0].blocks] == ["text", "system"]
    assert [each["type"] for each in bundle.messages[0].sent_blocks] == ["text"]
