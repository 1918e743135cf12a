"""An assistant that shows its trace lacks the tools of those that hide theirs, unless it names them."""

import pytest

from chatapp.models import Assistant, CatalogTool, Conversation
from chatapp.replay import current_setup, recording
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


@pytest.mark.parametrize("shows_details", [True, False])
def test_all_tools_includes_it_only_behind_a_hidden_trace(api, tab, discreet, shows_details):
    Assistant.objects.create(name="General", is_default=True, shows_details=shows_details)
    tab.ask()
    assert ("echo" in api.tools, "pay" in api.tools) == (not shows_details, True)


def test_a_replay_offers_what_the_assistant_would(tab, discreet):
    (turn,) = recording.of_branch(Conversation.objects.get(pk=tab.ask().id).branch())
    with_all = [Assistant.objects.create(name=str(shows), shows_details=shows) for shows in (True, False)]
    setups = [current_setup.Setup.of(each) for each in (discreet, Assistant.default(), *with_all)]
    setups.append(current_setup.Setup("Unsaved", setups[0].model, tools=frozenset(["echo"])))
    assert ["echo" in current_setup.toolbox(turn, each).tools for each in setups] == [
        True,
        False,
        False,
        True,
        True,
    ]
