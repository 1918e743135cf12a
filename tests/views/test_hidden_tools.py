"""The built-in assistant shows its trace, so it lacks the tools of assistants that hide theirs."""

import pytest

from chatapp.models import Assistant, CatalogTool, Conversation
from chatapp.replay import recording, today
from tests.support.replies import call, reply
from tests.support.tab import soup


def naming_echo(name, **fields):
    assistant = Assistant.objects.create(name=name, has_all_tools=False, **fields)
    assistant.tools.set(CatalogTool.objects.filter(name="echo"))
    return assistant


@pytest.fixture
def discreet(server):
    return naming_echo("Discreet", shows_details=False)


def test_it_is_neither_listed_nor_offered_nor_run(api, tab, owner, discreet):
    listed = [each["value"] for each in soup(owner.get("/").text).select("[name=tool]")]
    assert ("echo" in listed, "pay" in listed) == (False, True)
    api.will(reply(call("echo", "a", value=1)))
    tab.ask().has_calls(a="error")
    assert "echo" not in api.tools
    tab.ask(assistant=discreet.pk)
    assert list(api.tools) == ["echo"]


@pytest.mark.parametrize("is_active", [True, False])
def test_an_offered_assistant_that_names_it_openly_gives_it_back(api, tab, discreet, is_active):
    naming_echo("Open", is_active=is_active)
    tab.ask()
    assert ("echo" in api.tools) == is_active


def test_a_replay_offers_what_the_assistant_would(tab, discreet):
    (turn,) = recording.of_branch(Conversation.objects.get(pk=tab.ask().id).branch())
    boxes = [today.toolbox(turn, today.Setup.of(each)) for each in (discreet, Assistant.default())]
    assert ["echo" in box.tools for box in boxes] == [True, False]
