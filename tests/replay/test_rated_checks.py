"""From a bad rating to a trial."""

from chatapp.models import Assistant, Check, TrialTurn
from tests.support.admin import post_form
from tests.support.tab import soup


def test_a_check_made_from_a_rating_ends_at_the_rated_turn(tab, boss):
    first, second = (Assistant.objects.create(name=name) for name in ("First", "Second"))
    rated = int(tab.ask("Badly answered", assistant=first.pk).page.select_one(".thumbs")["data-message"])
    tab.act("rate", message=rated, is_good=False)
    tab.ask("Later", assistant=second.pk)
    log = boss.get(soup(boss.get("/admin/chatapp/rating/").text).select_one(".field-place a")["href"]).text
    assert ("Later" in log, "It ends at the rated turn." in log) == (True, True)
    form = soup(log).select_one(".save-check")
    saved = boss.post(form["action"], {"leaf": form.select_one("[name=leaf]")["value"]}, follow=True)
    assert "This is a check." in saved.text
    assert Check.objects.values_list("assistant", "leaf").get() == (first.pk, rated)
    post_form(boss, f"/admin/chatapp/assistant/{first.pk}/change/", {"name": "First", "_try": ""})
    assert list(TrialTurn.objects.values_list("number", "verdict")) == [(1, "")]
