from django.contrib.auth.models import Permission

from chatapp.models import AccessRecord, Assistant, Message, Rating, Share
from tests.support.replies import Refusal, call, reply
from tests.support.tab import eventually, soup

LIST = "/admin/chatapp/rating/"


def rate(tab, is_good, **fields):
    return tab.act("rate", message=tab.page.select(".thumbs")[-1]["data-message"], is_good=is_good, **fields)


def test_a_rating_shows_in_every_tab_and_can_be_changed_and_taken_back(tab, open_tab):
    other = open_tab(tab.ask().id)
    rate(tab, False, text=" Wrong\0 ")
    rate(tab, True)
    eventually(lambda: other.page.select("[data-rate=good][aria-pressed=true]"))
    assert list(Rating.objects.values_list("is_good", flat=True)) == [True]
    assert other.page.select_one("[data-comment]")["data-comment"].startswith("Wrong")
    assert "2000 characters at most" in rate(tab, True, text="x" * 2001)["message"]
    rate(tab, None)
    assert not Rating.objects.exists()


def test_nobody_rates_anothers_answer_and_a_share_shows_no_rating(tab, open_tab, owner, sign_in):
    message = tab.ask().page.select_one(".thumbs")["data-message"]
    stranger = open_tab(client=sign_in("other")).ask()
    assert stranger.act("rate", message=message, is_good=False)["type"] == "error"
    rate(tab, False, text="zzprivate")
    owner.post(f"/c/{tab.id}/share/")
    assert "zzprivate" not in owner.get(Share.objects.get().get_absolute_url()).text


def test_the_list_is_filtered_and_needs_the_permission_for_conversations(open_tab, sign_in, owner):
    ops = Assistant.objects.create(name="Ops")
    rate(open_tab().ask("Liked"), True)
    rate(disliked := open_tab().ask("Disliked", assistant=ops.pk), False, text="Too slow")
    staff = sign_in("staff", is_staff=True)
    assert staff.get(LIST).status_code == 403
    staff.user.user_permissions.add(Permission.objects.get(codename="view_conversation"))

    def listed(**query):
        return [each.text for each in soup(staff.get(LIST, query).text).select(".field-place")]

    assert listed() == ["Disliked", "Liked"]
    for query in {"is_good__exact": 0}, {"assistant": ops.pk}, {"comment__isempty": 0}, {"q": "slow"}:
        assert listed(**query) == ["Disliked"]
    assert listed(assistant=0) == ["Liked"]
    assert set(AccessRecord.objects.values_list("reader", "owner")) == {("staff", "owner")}
    owner.post(f"/c/{disliked.id}/delete/")
    assert (listed(), Rating.objects.count()) == (["Liked"], 1)


def test_a_turn_that_was_stopped_in_a_call_opens_at_that_call(tab, api, boss):
    api.will(reply(call("pay", "unpaid")))
    rate(tab.send().until("waiting").stop(), False, text="It hung")
    link = soup(boss.get(LIST).text).select_one(".field-place a")["href"]
    item = soup(boss.get(link).text).find(id=link.partition("#")[2])
    assert item.select_one("[data-tool-use-id=unpaid]")
    assert "It hung" in item.select_one(".rating").text


def test_retry_takes_back_the_rating_of_the_answer_that_it_replaces(tab, api):
    api.will(Refusal(401))
    rate(tab.ask(), False)
    tab.click("Retry").shows("OK.")
    assert not Rating.objects.exists()


def test_a_comment_has_no_page_that_would_leave_no_access_record(tab, boss):
    tab.ask()
    rating = Rating.objects.create(conversation_id=tab.id, message=Message.objects.last(), is_good=False)
    assert boss.get(f"/admin/chatapp/rating/{rating.pk}/change/").status_code == 404
