"""A chat follows its assistant's model, unless its user chose one."""

import pytest

from chatapp.models import Assistant
from tests.support.tab import soup

SONNET, OPUS, HAIKU = "claude-sonnet-5-6", "claude-opus-5-6", "claude-haiku-5-5"


@pytest.fixture(autouse=True)
def desk(server, settings):
    settings.TOOLTRAIL_MODELS = [SONNET, OPUS, HAIKU]
    Assistant.objects.create(name="Desk", is_default=True, model=SONNET)


@pytest.mark.parametrize(("chosen", "later"), [("", HAIKU), (OPUS, OPUS), (SONNET, SONNET)])
def test_the_page_and_a_program_get_the_same_model_after_a_change(api, tab, owner, chosen, later):
    tab.ask(model=chosen)
    Assistant.objects.update(model=HAIKU)
    assert soup(owner.get(f"/c/{tab.id}/").text).select_one("#choices")["data-model"] == chosen
    tab.ask().ask()
    assert [body["model"] for body in api.requests] == [chosen or SONNET, later, later]


def test_a_choice_ends_when_its_model_is_withdrawn_or_a_blank_one_is_sent(api, tab, settings):
    tab.ask(model=OPUS).ask(model="").ask().ask(model=OPUS)
    settings.TOOLTRAIL_MODELS = [HAIKU]
    tab.ask()
    assert [body["model"] for body in api.requests] == [OPUS, SONNET, SONNET, OPUS, SONNET]


def test_a_choice_outlasts_a_demo(api, tab):
    tab.ask(model=OPUS).ask(demo=True).ask()
    assert [body["model"] for body in api.requests] == [OPUS, OPUS]
