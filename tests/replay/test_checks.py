"""Checks, trials and earlier prompts in the admin."""

from datetime import timedelta

import pytest
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import Permission
from django.utils import timezone

from chatapp.models import (
    AccessRecord,
    Allowance,
    Assistant,
    CatalogTool,
    Check,
    Conversation,
    Spending,
    Trial,
    TrialTurn,
)
from chatapp.replay import trials
from tests.support import PATIENCE
from tests.support.admin import post_form
from tests.support.replies import Gate, Refusal, call, reply, text
from tests.support.tab import eventually, soup

FORM = {"name": "Support", "is_active": "on", "has_all_tools": "on", "system": "Be kind.\r\nAlways."}


@pytest.fixture
def assistant(server):
    return Assistant.objects.create(name="Support", system="Be brief.\r\nAlways.")


@pytest.fixture
def checked(api, tab, boss, assistant):
    api.will(reply(call("echo", value=1)), reply("Old <b>answer</b>."))
    tab.ask("zzsecret", assistant=assistant.pk).ask("More", assistant=assistant.pk)
    assert "Saved as a check of Support." in save_check(boss, tab).text
    return tab


def save_check(client, tab):
    leaf = Conversation.objects.get(pk=tab.id).leaf_id
    return client.post("/admin/chatapp/check/save/", {"leaf": leaf}, follow=True)


def form_url(assistant):
    return f"/admin/chatapp/assistant/{assistant.pk}/change/"


def prepare(client, assistant, **fields):
    return post_form(client, form_url(assistant), {**FORM, "_try": "", **fields}).url


def outcome(client, url):
    eventually(lambda: not client.get(f"{url}?progress").json()["isRunning"])
    return soup(client.get(url).text).select_one(".checks")


def verdicts(page):
    return [each["class"][1] for each in page.select(".turn .verdict")]


def test_a_prompt_is_tried_then_saved(api, checked, boss, assistant):
    echo = CatalogTool.objects.get(name="echo")
    url = prepare(boss, assistant, model="claude-opus-5-6", tools=[echo.pk])
    page = outcome(boss, url)
    assert ("Likely cost: $0." in page.text, len(api.raw)) == (True, 3)
    assert ("Be brief." in page.select("del")[-1].text, page.select("ins")[-1].text) == (True, "Be kind.")
    api.will(reply(call("echo", value=1)), reply("New answer."), reply(call("echo", value=2)))
    boss.post(url)
    boss.post(url)
    page = outcome(boss, url)
    boss.post(url)
    assert (verdicts(page), len(api.raw), Trial.objects.get().is_running) == (["different", "same"], 6, False)
    assert [each.text for each in page.select(".sides .text")][2:] == ["Old <b>answer</b>.", "New answer."]
    assert (api.system, list(api.tools), api.requests[-1]["model"]) == (
        FORM["system"],
        ["echo"],
        "claude-opus-5-6",
    )
    assert Spending.objects.get(user=boss.user).dollars == Trial.objects.get().cost > 0
    assert Assistant.objects.get().system == assistant.system
    assert soup(boss.get(page.select_one(".status a")["href"]).text).select_one("#id_model")["value"]
    boss.post(
        form_url(assistant), {i["name"]: i.get("value", "") for i in page.select("form[action] [name]")}
    )
    saved = Assistant.objects.get()
    assert (saved.system, saved.is_default, list(saved.tools.all())) == (FORM["system"], False, [echo])
    assert not outcome(boss, url).select("form[action] [type=submit]")


def test_the_overview_has_the_cost_of_trials_for_good(api, checked, boss, assistant):
    api.will(reply(call("echo", value=1), usage={"input_tokens": 500_000, "output_tokens": 1}))
    boss.post(url := prepare(boss, assistant))
    outcome(boss, url)
    page = soup(boss.get("/admin/").text)
    whole, part = page.select(".chart")[2].select(".totals a")
    assert whole.text.split()[0] == "$1.00"
    assert " ".join(part.text.split()) == "$1.00 of that is trials"
    assert "as trials made them: 3 · $1.00" in boss.get(whole["href"]).text
    assert list(boss.get(part["href"]).context["cl"].result_list) == [Trial.objects.get()]
    names = [row.text for row in page.select(".spending tbody tr:first-child th")]
    assert (names[0], names[2]) == ("Trials of prompts", "boss")
    Trial.objects.all().delete()
    assert soup(boss.get("/admin/").text).select(".totals") == page.select(".totals")


def test_a_failure_or_a_spent_limit_is_an_error(api, checked, boss, assistant):
    api.will(Refusal(402))
    boss.post(url := prepare(boss, assistant))
    page = outcome(boss, url)
    assert (verdicts(page), "credit balance" in page.text) == (["error", "same"], True)
    Allowance.objects.create(user=boss.user, dollars=0)
    boss.post(url := prepare(boss, assistant))
    assert (verdicts(outcome(boss, url)), len(api.raw)) == (["error", "error"], 5)


@pytest.mark.parametrize("ending", ["stop", "restart", "lapse"])
def test_a_trial_holds_nobody_up_and_what_it_left_has_not_passed(
    api, checked, boss, assistant, server, open_tab, monkeypatch, ending
):
    monkeypatch.setattr(trials, "RENEW_SECONDS", 0.05)
    api.will(reply(call("echo", value=1)), reply("Same."), reply(text("Slow", gate := Gate())))
    boss.post(url := prepare(boss, assistant))
    gate.wait_until_reached()
    open_tab().ask().shows("OK.")
    assert boss.get(f"{url}?progress").json() == {"done": 1, "total": 2, "isRunning": True}
    boss.post(url, {"stop": ""}) if ending == "stop" else server.crash()
    assert gate.abandoned.wait(PATIENCE)
    if ending == "lapse":
        Trial.objects.update(running_until=timezone.now() - timedelta(seconds=1))
    assert verdicts(outcome(boss, url)) == ["error", "same"]
    eventually(lambda: Trial.objects.get().tokens == 45)  # The response that was cut is paid for too.


def test_nothing_outlives_the_conversation(api, checked, boss, owner, assistant):
    api.will(reply(gate := Gate(), call("echo", value=1)))
    boss.post(url := prepare(boss, assistant))
    gate.wait_until_reached()
    owner.post(f"/c/{checked.id}/delete/")
    gate.open()
    assert ("have been deleted" in outcome(boss, url).text, len(api.raw)) == (True, 4)
    assert (Check.objects.count(), TrialTurn.objects.count()) == (0, 0)
    assert "zzsecret" not in str([*Trial.objects.values(), *LogEntry.objects.values()])


def test_a_check_keeps_its_branch_until_it_is_saved_again(checked, boss, assistant):
    checked.ask("Later", assistant=assistant.pk).ask("Other", assistant=0)
    assert len(outcome(boss, prepare(boss, assistant)).select(".turn")) == 2
    checked.ask("Back", assistant=assistant.pk)
    save_check(boss, checked)
    page = outcome(boss, prepare(boss, assistant))
    assert (Check.objects.count(), len(page.select(".turn")), verdicts(page)) == (1, 5, ["skipped"])


def test_the_built_in_assistants_checks_try_a_new_default(api, tab, boss):
    save_check(boss, tab.ask())
    refused = boss.post("/admin/chatapp/assistant/add/", {**FORM, "_try": ""})
    assert "has no checks" in refused.text
    boss.post(url := boss.post("/admin/chatapp/assistant/add/", {**FORM, "_try": "", "is_default": "on"}).url)
    assert (verdicts(outcome(boss, url)), api.system, Assistant.objects.count()) == (
        ["same"],
        FORM["system"],
        0,
    )


def test_what_could_check_nothing_is_refused(api, tab, boss, open_tab):
    api.will(Refusal(401), reply(call("pay")))
    assert "no recorded answer" in save_check(boss, tab.ask()).text
    assert "Wait until" in save_check(boss, tab.send().until("waiting")).text
    assert "scripted demo" in save_check(boss, open_tab().ask(demo=True)).text
    assert not Check.objects.exists()


def test_permissions_and_access_records(checked, boss, assistant, sign_in):
    def staff(*names):
        client = sign_in("-".join(names), is_staff=True)
        client.user.user_permissions.set(Permission.objects.filter(codename__in=names))
        return client

    reader, editor = staff("view_conversation"), staff("change_assistant")
    both, url = staff("change_assistant", "view_conversation"), prepare(boss, assistant)
    for client in reader, editor:
        assert save_check(client, checked).status_code == 403
        assert client.post(form_url(assistant), {**FORM, "_try": ""}).status_code == 403
    assert [client.post(url).status_code for client in (reader, editor, both)] == [403] * 3
    assert [client.get(url).status_code for client in (reader, editor)] == [200, 403]
    assert AccessRecord.objects.filter(reader="view_conversation", owner="owner", address=url).count() == 1
    assert [reader.get(f"/admin/chatapp/{name}/").status_code for name in ("check", "trial")] == [200, 200]
    both.post(f"/admin/chatapp/check/{Check.objects.get().pk}/delete/", {"post": "yes"})
    assert (Check.objects.count(), Conversation.objects.count()) == (0, 1)


def test_earlier_prompts_have_a_diff_and_a_way_back(boss, assistant):
    post_form(boss, form_url(assistant), FORM)
    post_form(boss, form_url(assistant), {**FORM, "name": "Help", "system": "Be kind.\nAlways."})
    page = soup(boss.get(f"/admin/chatapp/assistant/{assistant.pk}/prompts/").text).select_one(".checks")
    assert [each.text for each in page.select("del, ins")] == ["Be brief.", "Be kind."]
    form = soup(boss.get(page.a["href"]).text)
    assert (form.select_one("#id_system").text.split()[1], form.select_one("#id_name")["value"]) == (
        "brief.",
        "Help",
    )


def test_a_mistyped_model_is_caught_where_the_provider_can_tell(api, boss, assistant):
    def save(model):
        return post_form(boss, form_url(assistant), {**FORM, "model": model}, follow=True).text

    assert "could not be checked" in save("my-local-model")
    api.offer_async_tools("claude-opus-5-6")
    assert "changed successfully" in save("my-local-model")  # It is as it was.
    assert "no model claude-sonet-5-6. Did you mean claude-sonnet-5-6?" in save("claude-sonet-5-6")
    assert Assistant.objects.get().model == "my-local-model"
    api.models["an-alias"] = api.models["claude-opus-5-6"]
    for model in "an-alias", "claude-opus-5-6", "":
        assert ("could not be checked" in save(model), Assistant.objects.get().model) == (False, model)
