import pytest

from chatapp.models import Assistant, Share, ToolCall
from tests.support.files import imported
from tests.support.replies import call, reply, thinking
from tests.support.tab import soup


def share(client, conversation, **fields):
    client.post(f"/c/{conversation}/share/", fields)
    return Share.objects.last().get_absolute_url()


def test_a_link_is_for_signed_in_users_unless_public_and_can_be_revoked(tab, owner, sign_in, client):
    tab.ask()
    private, public = share(owner, tab.id), share(owner, tab.id, public="on")
    assert [each.get(private).status_code for each in (client, sign_in("other"))] == [302, 200]
    assert client.get(public).status_code == 200
    owner.post(f"/c/{tab.id}/share/", {"revoke": Share.objects.last().token})
    assert client.get(public).status_code == 404


def test_a_link_shows_its_branch_as_it_stood_and_nothing_else(api, tab, owner, client):
    api.will(reply(call("repeat", text="Abandoned", times=999), call("draw", width=5)))
    message = tab.ask("Abandoned").page.select_one("[data-edit=edit]")["data-message"]
    api.will(reply(call("repeat", "a", text="x", times=9000), call("draw", width=6)))
    tab.do("edit", message=message, text="Kept").until("idle")
    link = share(owner, tab.id, public="on")
    tab.ask("Afterwards")
    html = client.get(link).text
    assert [word for word in ("Kept", "Abandoned", "Afterwards", str(tab.id), "You are") if word in html] == [
        "Kept"
    ]
    page = soup(html)
    assert not page.select(".versions, [data-action], [data-edit], [data-inspector], .elapsed")
    assert client.get(page.select_one("[data-whole]")["data-whole"]).text == "x" * 9000
    assert client.get(page.img["src"]).status_code == 200
    value, image = ToolCall.objects.order_by("pk")[:2]
    others = [f"{link}calls/{value.pk}/result/", f"{link}files/{image.images[0]['source']['hash']}/"]
    assert [client.get(url).status_code for url in others] == [404, 404]


def test_a_link_copies_its_own_answers_and_no_later_one(api, tab, owner, client):
    api.will(reply("**First**"), reply("Second"))
    link = share(owner, tab.ask().id, public="on")
    later = tab.ask().page.select("[data-action=regenerate]")[-1]["data-message"]
    assert (
        client.get(soup(client.get(link).text).select_one(".turn [data-copy]")["data-copy"]).text
        == "**First**"
    )
    assert client.get(f"{link}answers/{later}/").status_code == 404


@pytest.mark.parametrize("reader", ["client", "boss"])
def test_a_link_reveals_no_more_than_its_owner_sees(api, tab, owner, request, reader):
    api.will(reply(call("echo", value="classified")))
    tab.ask(assistant=Assistant.objects.create(name="Discreet", shows_details=False).pk)
    link, reader = share(owner, tab.id, public="on"), request.getfixturevalue(reader)
    assert "classified" not in reader.get(link).text
    assert reader.get(f"{link}calls/{ToolCall.objects.get().pk}/result/").status_code == 404


def test_an_admins_link_shows_a_hidden_trace_only_to_staff(api, open_tab, boss, owner, client):
    api.will(reply(thinking("classified"), call("echo", value="classified"), call("draw")))
    tab = open_tab(client=boss).ask(assistant=Assistant.objects.create(name="Quiet", shows_details=False).pk)
    link, (echo, draw) = share(boss, tab.id, public="on"), ToolCall.objects.order_by("index")
    details = [f"{link}calls/{echo.pk}/{field}/" for field in ("input", "result")]
    details.append(f"{link}files/{draw.images[0]['source']['hash']}/")
    for reader, may_see in (client, False), (owner, False), (boss, True):
        assert ("classified" in reader.get(link).text) == may_see
        assert {reader.get(url).status_code for url in details} == {200 if may_see else 404}


def test_an_imported_system_prompt_is_not_shared(owner, client):
    log = {"system": "classified", "messages": [{"role": "user", "content": "Hi"}]}
    assert (
        "classified" not in client.get(share(owner, imported(owner, log).conversation.pk, public="on")).text
    )
