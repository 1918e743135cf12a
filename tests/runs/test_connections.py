"""Each user's own account at an MCP server, a server's questions, and the SSE transport."""

import io
import json
from importlib import import_module
from unittest import mock

import httpx2
import pytest
from django.apps import apps
from django.db import connection
from mcp.shared.auth import OAuthClientInformationFull

from chatapp.exchange.importing import import_file
from chatapp.models import Assistant, CatalogTool, Listing, McpServer, OAuthRecord, Prompt, Run, ToolCall
from chatapp.toolbox import catalog
from tests.support.mcp_accounts import Service
from tests.support.mcp_setup import HOST, callback_for, sign_in_at
from tests.support.replies import call, reply
from tests.support.tab import eventually, soup
from tools.mcp.connection import Health
from tools.mcp.definitions import FOR_APPS_ONLY, describe


def card_link(tab):
    return eventually(lambda: tab.page.select_one(".need a.button"))["href"]


def asks(api, tab, tool, id_, **given):
    api.will(reply(call(f"crm__{tool}", id_, **given)))
    return tab.send()


def offered():
    return {
        each["name"]: each["description"]
        for each in ToolCall.objects.last().run.model_calls.last().prompt.tools
    }


@pytest.mark.parametrize("is_sse", [False, True])
def test_each_call_runs_as_its_user(api, tab, owner, open_tab, sign_in, start, server, is_sse):
    service, other = start(is_sse=is_sse), sign_in("other")
    asks(api, tab, "connect_account", "a").until("waiting")
    assert other.get(card_link(tab)).status_code == 404
    eventually(lambda: not server.busy_conversations)
    server.crash()
    eventually(lambda: "Not connected" in owner.get("/account/").text)
    assert sign_in_at(service, owner, "an", card_link(tab)).url == f"/c/{tab.id}/"
    tab.has_calls(a="success").until("idle")
    asks(api, tab, "whoami", "b").has_calls(b="success").until("idle")
    assert api.results["b"]["content"] == "an with [masked]"
    assert "<an>" in offered()["crm__whoami"]

    theirs = asks(api, open_tab(client=other), "whoami", "c").until("waiting")
    assert [name for name in offered() if name.startswith("crm")] == ["crm__connect_account"]
    assert "<an>" not in str(list(CatalogTool.objects.values()))
    sign_in_at(service, other, "binh", card_link(theirs))
    theirs.has_calls(c="success").until("idle")
    assert "<binh>" in offered()["crm__whoami"]
    assert service.ran == ["an", "binh"]
    stored = str([*OAuthRecord.objects.values(), *Prompt.objects.values(), tab.frames])
    assert not any(token in stored for token in [*service.provider.access, *service.provider.refresh])
    other.user.delete()
    assert {*OAuthRecord.objects.exclude(user=None).values_list("user", flat=True)} == {owner.user.pk}


def test_a_link_that_another_user_finishes_connects_nobody(owner, sign_in, start):
    service, other = start(), sign_in("other")
    assert other.get(callback_for(owner), headers=HOST).status_code == 400
    assert service.provider.access == {}
    assert "Access was not granted" in sign_in_at(service, owner, None).text


def test_approval_step_up_refresh_revocation_and_disconnect(api, tab, owner, start):
    service = start(guards="calls")
    eventually(lambda: "Not connected" in owner.get("/account/").text)
    CatalogTool.objects.update(policy="")
    asks(api, tab, "write", "a").until("waiting").click("Approve")
    service.provider.person = "an"
    owner.get(callback_for(owner, card_link(tab)), headers=HOST)
    tab.shows("It asks for more access: read write")
    sign_in_at(service, owner, "an", card_link(tab))
    tab.has_calls(a="success").until("idle")

    service.provider.access.clear()
    asks(api, tab, "whoami", "b").has_calls(b="success").until("idle")
    assert api.results["b"]["content"] == "an with [masked]"
    service.provider.access.clear()
    service.provider.refresh.clear()
    asks(api, tab, "whoami", "c").until("waiting")
    sign_in_at(service, owner, "an")
    tab.has_calls(c="success").until("idle")

    owner.post(f"/account/connections/{McpServer.objects.get().pk}/disconnect/")
    assert service.provider.refresh == {}
    asks(api, tab, "whoami", "d").until("waiting").click("Deny").until("idle").has_calls(d="denied")
    assert service.ran == ["write", "an", "an"]


def test_parallel_calls_redeem_a_refresh_token_once(api, tab, owner, start):
    """Many providers take a second use for theft, and revoke everything."""
    sign_in_at(service := start(), owner, "an")
    service.provider.access.clear()
    service.provider.load_refresh_token = mock.AsyncMock(wraps=service.provider.load_refresh_token)
    api.will(reply(*(call("crm__whoami") for _ in range(8))))
    tab.ask()
    assert (service.ran, service.provider.load_refresh_token.call_count) == (["an"] * 8, 1)


def test_a_lost_key_and_a_new_url_mean_connecting_again(api, tab, owner, start, settings):
    service = start()
    sign_in_at(service, owner, "an")
    settings.TOOLTRAIL_CREDENTIALS_KEY = "another"
    asks(api, tab, "whoami", "a").until("waiting")
    sign_in_at(service, owner, "an", card_link(tab))
    tab.has_calls(a="success").until("idle")
    start()
    eventually(lambda: not OAuthRecord.objects.exists() and not Listing.objects.exists())


@pytest.mark.parametrize("meanwhile", [None, {"disabled": True}, {"oauth": False}])
def test_tokens_outlive_a_start_without_their_server(api, tab, owner, start, connect, meanwhile):
    sign_in_at(service := start(), owner, "an")
    entry = {"crm": {"url": service.url, **meanwhile}} if meanwhile else {}
    connect(other={"url": service.url + "?other"}, **entry)
    tab.ask()
    assert "crm__whoami" not in api.tools
    connect(crm={"url": service.url})
    if meanwhile == {"oauth": False}:
        asks(api, tab, "connect_account", "a").has_calls(a="success").until("idle")
    asks(api, tab, "whoami", "b").has_calls(b="success").until("idle")
    assert service.ran == ["an"]


def test_a_user_can_disconnect_from_a_server_that_has_left_the_config(owner, sign_in, start, connect):
    service, other = start(), sign_in("other")
    sign_in_at(service, owner, "an")
    sign_in_at(service, other, "binh")
    connect(elsewhere={"url": service.url + "?other"})
    (form,) = [
        each for each in soup(owner.get("/account/").text).select(".credential") if each.b.text == "crm"
    ]
    assert ("No longer offered" in form.text, form.a) == (True, None)
    assert [owner.post(form["action"]).status_code for _ in range(2)] == [302, 404]
    assert {*OAuthRecord.objects.exclude(user=None).values_list("user", flat=True)} == {other.user.pk}


def test_a_token_that_is_refreshed_during_a_call_is_masked_in_its_progress(api, tab, owner, start):
    sign_in_at(service := start(), owner, "an")
    asks(api, tab, "whoami", "first").has_calls(first="success").until("idle")
    service.provider.access.clear()
    asks(api, tab, "confide", "a").shows("Using [masked]").stop()


def test_a_token_is_masked_in_the_text_of_a_workbook(api, tab, owner, start):
    sign_in_at(start(), owner, "an")
    asks(api, tab, "statement", "a").has_calls(a="success").until("idle")
    assert "Bearer [masked]" in str(api.results["a"]["content"])


def test_tokens_follow_a_renamed_server_and_no_other(api, tab, owner, start, connect):
    sign_in_at(service := start(), owner, "an")
    connect(elsewhere={"url": service.url + "?other"}, sales={"url": service.url}, twin={"url": service.url})
    api.will(reply(*(call(f"{name}__connect_account", name) for name in ("elsewhere", "sales", "twin"))))
    tab.send().has_calls(elsewhere="awaiting_approval", sales="success", twin="awaiting_approval").stop()
    assert {*OAuthRecord.objects.values_list("server__name", flat=True)} == {"sales"}
    assert not McpServer.objects.filter(name="crm").exists()


def test_a_client_that_is_registered_by_hand(owner, start):
    start(registers=False)
    refusal = owner.get(f"/account/connections/{McpServer.objects.get().pk}/connect/", headers=HOST)
    assert "An admin must register Tooltrail" in refusal.text
    oauth = {"clientId": "ours", "clientSecret": "our-secret"}
    service = start(lambda service: {"oauth": {**oauth, "issuer": service.origin}}, registers=False)
    eventually(
        lambda: (
            owner.get(f"/account/connections/{McpServer.objects.get().pk}/connect/", headers=HOST).status_code
            == 200
        )
    )
    link = soup(owner.get(f"/account/connections/{McpServer.objects.get().pk}/connect/", headers=HOST).text)
    service.provider.clients["ours"] = OAuthClientInformationFull(
        client_id="ours",
        client_secret="our-secret",
        scope="read",
        token_endpoint_auth_method="client_secret_post",
        redirect_uris=[httpx2.URL(link.select_one("a[rel=noreferrer]")["href"]).params["redirect_uri"]],
    )
    assert sign_in_at(service, owner, "an").status_code == 302
    assert "Disconnect" in owner.get("/account/").text


def test_a_question_names_its_server_and_outlives_a_restart(api, tab, start, server):
    service = start(guards="nothing")
    asks(api, tab, "paint", "a").until("waiting").shows("The server crm asks:").shows("Which <b>colour</b>?")
    eventually(lambda: not server.busy_conversations)
    server.crash()
    assert 'one of ["Red","Blue"]' in tab.act("answer", call=ToolCall.objects.get().pk, text="Tan")["message"]
    tab.click("Blue").has_calls(a="success").until("idle").shows("colour: Blue")
    assert (api.results["a"]["content"], service.ran) == ("Painted Blue", ["paint"])
    asks(api, tab, "paint", "b").until("waiting").click("Decline").has_calls(b="error").until("idle")


@pytest.mark.parametrize("kind", [{"is_old": True}, {"is_sse": True}])
def test_a_live_question_is_answered_declined_or_stopped(api, tab, start, kind):
    service = start(guards="nothing", **kind)
    asks(api, tab, "book", "a").until("waiting").shows("Your table?")
    pk = ToolCall.objects.get().pk
    assert "Guests" in tab.act("answer", call=pk, text='{"guests": "0"}')["message"]
    tab.do("answer", call=pk, text='{"guests": "2", "terrace": "True"}').has_calls(a="success").until("idle")
    assert json.loads(api.results["a"]["content"]) == {"guests": 2, "name": "Lan", "terrace": True}
    asks(api, tab, "book", "b").until("waiting").send("Leave it").has_calls(b="success").until("idle")
    assert ToolCall.objects.get(tool_use_id="b").result == "decline"
    asks(api, tab, "book", "c").until("waiting").stop().has_calls(c="cancelled")
    assert service.ran == ["book"] * 3


def test_a_live_question_is_not_run_again_after_a_crash(api, tab, start, server, caplog):
    service = start(guards="nothing", is_old=True)
    asks(api, tab, "book", "a").until("waiting")
    server.crash()
    tab.has_calls(a="interrupted").until("idle")
    caplog.clear()  # The SDK logs an error for a response that comes while it closes.
    assert service.ran == ["book"]


def test_two_users_are_each_asked_their_own_question(api, tab, open_tab, sign_in, start):
    start(guards="nothing", is_old=True)
    asks(api, tab, "book", "a").until("waiting")
    theirs = asks(api, open_tab(client=sign_in("other")), "book", "b").until("waiting")
    theirs.click("Decline").has_calls(b="success")
    assert tab.calls == {"a": "awaiting_approval"}


def test_a_background_call_can_ask(async_api, api, tab, start):
    start(guards="nothing", is_old=True)
    CatalogTool.objects.filter(name="crm__book").update(background=True)
    asks(api, tab, "book", "a", delay=1).until("waiting").shows("Your table?")
    assert ToolCall.objects.get().background_at
    tab.click("Decline").has_calls(a="success").until("idle")


def test_a_question_that_could_be_anothers_reaches_nobody(api, tab, open_tab, sign_in, start):
    start(guards="nothing", is_sse=True)
    asks(api, tab, "book", "a").until("waiting")
    asks(api, open_tab(client=sign_in("other")), "book", "b").has_calls(b="error")
    assert ToolCall.objects.get(tool_use_id="b").wait_rows == []
    tab.click("Decline").has_calls(a="success").until("idle")


def test_an_assistant_with_one_of_a_servers_tools_can_ask_to_connect(api, tab, sign_in, start):
    sign_in_at(start(), sign_in("other"), "an")
    assistant = Assistant.objects.create(name="Sales", has_all_tools=False)
    assistant.tools.add(CatalogTool.objects.get(name="crm__whoami"))
    tab.ask(assistant=assistant.pk)
    assert list(api.tools) == ["crm__connect_account"]


def test_a_bad_entry_disables_only_itself_and_disconnects_nobody(owner, start, connect):
    sign_in_at(start(), owner, "an")
    good = Service(guards="nothing")
    bad = {
        "port": {"url": "http://127.0.0.1:port/"},
        "client": {"url": good.url, "oauth": {"clientMetadataUrl": good.url + "#a"}},
    }
    connect(good={"url": good.url}, crm={"url": "${NOT_SET}"}, **bad)
    eventually(lambda: McpServer.objects.filter(state="down").count() == 3)
    assert OAuthRecord.objects.filter(user=owner.user).exists()
    assert owner.get("/account/").status_code == 200
    good.close()


def test_answers_are_exported_and_a_waiting_call_is_imported_as_ended(api, tab, owner, start, open_tab):
    start(guards="nothing", is_old=True)
    asks(api, tab, "book", "a", tables=2).until("waiting")
    tab.do("answer", call=ToolCall.objects.get().pk, text='{"guests": "2"}')
    eventually(lambda: ToolCall.objects.get().state == "awaiting_approval")
    assert "**crm** Your table? → guests: 2" in owner.get(f"/c/{tab.id}/export/markdown/").getvalue().decode()
    (bundle,) = import_file(io.BytesIO(owner.get(f"/c/{tab.id}/export/tooltrail/").getvalue()), owner.user)
    copy = open_tab(bundle.conversation.pk).shows("guests: 2").until("idle")
    assert (copy.calls, copy.page.select(".need")) == ({"a": "interrupted"}, [])
    tab.stop()


@pytest.mark.parametrize("how", ["result", "live", "error"])
def test_a_server_sends_the_user_to_a_page(api, tab, start, how):
    service = start(guards="nothing", is_old=how != "result")
    asks(api, tab, "pay", "a", how=how).until("waiting").shows("The server crm asks:").shows("Pay here.")
    assert tab.page.select_one(".need a")["href"] == f"{service.origin}/pay?a=1&b=2"
    tab.click("Decline").until("idle")
    assert "decline" in api.results["a"]["content"]
    asks(api, tab, "pay", "b", how=how).until("waiting")
    service.is_paid = True
    tab.do("answer", call=ToolCall.objects.last().pk, text="{}").has_calls(b="success").until("idle")
    assert api.results["b"]["content"] == "accept"


def test_a_call_that_was_sent_with_its_answer_may_have_taken_effect(api, tab, start, server):
    start(guards="nothing")
    asks(api, tab, "paint", "a").until("waiting")
    server.halt()  # As if it had died just after the answer and a Stop.
    ToolCall.objects.update(state="running")
    Run.objects.update(state="running", stop_requested=True)
    server.resume()
    tab.has_calls(a="interrupted").until("idle")


def test_a_connected_user_keeps_the_tools_of_a_server_that_hides_them_later(api, tab, owner, start, server):
    service = start(guards="calls")
    eventually(lambda: "Not connected" in owner.get("/account/").text)
    sign_in_at(service, owner, "an")
    service.guards = "all"
    server.crash()
    eventually(CatalogTool.objects.filter(name="crm__connect_account").exists)
    asks(api, tab, "connect_account", "a").has_calls(a="success").until("idle")
    asks(api, tab, "whoami", "b").has_calls(b="success").until("idle")


@pytest.mark.parametrize("guards", ["all", "calls"])
def test_disconnecting_drops_what_the_server_listed_for_that_user(api, tab, owner, sign_in, start, guards):
    service, other = start(guards=guards), sign_in("other")
    eventually(lambda: "Not connected" in owner.get("/account/").text)
    sign_in_at(service, owner, "an")
    sign_in_at(service, other, "binh")
    asks(api, tab, "whoami", "a").has_calls(a="success").until("idle")
    assert b"<an>" in api.raw[-1]
    owner.post(f"/account/connections/{McpServer.objects.get().pk}/disconnect/")
    late = Health("connected", tools=[describe("crm", "whoami", "For <an>.", {"type": "object"})])
    catalog.record_listing(owner.user.pk, "crm", late)  # As from a session that was still open.
    tab.ask()
    assert b"<an>" not in api.raw[-1]
    assert ("crm__connect_account" in api.tools) == (guards == "all")
    assert [each.user for each in Listing.objects.all()] == [other.user]


def test_a_personal_tool_that_is_withheld_shows_why_until_it_changes(api, tab, owner, start):
    sign_in_at(start(), owner, "an")
    for problem in FOR_APPS_ONLY, "":
        tool = describe("crm", "refresh", "For <an>.", {"type": "object"}, withheld=problem)
        catalog.record_listing(owner.user.pk, "crm", Health("connected", tools=[tool]))
        tab.ask()
        assert CatalogTool.objects.get(name="crm__refresh").problem == problem
        assert ("crm__refresh" in api.tools) == (not problem)


def test_the_upgrade_drops_the_listings_of_those_who_disconnected_earlier(owner, sign_in):
    crm, wiki = (McpServer.objects.create(name=name) for name in ("crm", "wiki"))
    OAuthRecord.objects.create(key="tokens", user=owner.user, server=crm)
    kept = Listing.objects.create(user=owner.user, server=crm)
    Listing.objects.create(user=owner.user, server=wiki)
    Listing.objects.create(user=sign_in("other").user, server=crm)
    with connection.schema_editor() as editor:
        import_module("chatapp.migrations.0021_disconnected_listings").drop_listings(apps, editor)
    assert list(Listing.objects.all()) == [kept]
