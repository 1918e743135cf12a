"""What a share link presents of a turn's other versions."""

import pytest

from chatapp.models import Assistant, Run, Share
from tests.support.present import Presented, presented
from tests.support.replies import call, reply
from tests.support.tab import eventually

ANSWERS = "Dropped.", "Together.", "Apart."


def twice(answer):
    return reply(call("echo", value="zzone"), call("echo", value="zztwo")), reply(answer)


@pytest.fixture
def asked(api, tab):
    api.will(*twice("Dropped."), *twice("Together."))
    assistant = Assistant.objects.create(name="Teacher")
    return tab.ask("Echo twice", assistant=assistant.pk).click("Regenerate").shows("Together.").until("idle")


def compare(api, owner, tab):
    api.will(*twice("Apart."))
    presented(owner, tab.id).compare()
    eventually(lambda: not Run.objects.filter(state__in=Run.UNFINISHED).exists())
    eventually(lambda: "3" in tab.page.select_one(".versions").text and "Together." in tab.text)
    tab.until("idle")


def link(owner, tab):
    owner.post(f"/c/{tab.id}/share/", {"public": "on"})
    return Share.objects.last().get_absolute_url()


def answers(client, link, tab):
    """Those that its reader finds by asking Present for each message."""
    ids = Run.objects.filter(conversation=tab.id).values_list("head", flat=True)
    pages = "".join(client.get(f"{link}present/", {"message": id_}).text for id_ in ids)
    return [each for each in ANSWERS if each in pages]


def test_a_link_made_after_compare_has_both_versions_and_no_other(api, asked, owner, client):
    before = link(owner, asked)
    assert "both versions" not in owner.get(f"/c/{asked.id}/share/").text
    compare(api, owner, asked)
    assert "both versions" in owner.get(f"/c/{asked.id}/share/").text
    after = link(owner, asked)
    shown = Presented(client, f"{after}present/")
    assert (shown.titles[1], shown.page.select("#compare")) == ("One at a time", [])
    assert answers(client, after, asked) == ["Together.", "Apart."]
    assert answers(client, before, asked) == ["Together."]
    assert "Apart." not in client.get(after).text
    assert shown.all(".difference") == ["zzone", "zztwo"] * 2
    Assistant.objects.update(shows_details=False)
    assert "zzone" not in client.get(f"{after}present/").text


def test_a_link_to_the_comparison_has_the_version_that_it_was_made_from(api, asked, owner, client):
    compare(api, owner, asked)
    asked.click("Next version").shows("Apart.")
    assert answers(client, link(owner, asked), asked) == ["Together.", "Apart."]


def test_the_comparison_of_a_question_that_was_edited_away_stays_private(api, asked, owner, client):
    compare(api, owner, asked)
    message = asked.page.select_one("[data-edit=edit]")["data-message"]
    asked.do("edit", message=message, text="Something else").shows("OK.").until("idle")
    assert answers(client, link(owner, asked), asked) == []
