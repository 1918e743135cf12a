"""A tool's secret is asked for once, belongs to one user, and shows nowhere."""

import json
from zipfile import ZipFile

import pytest

from chatapp.db import thread_pools
from chatapp.models import Assistant, CatalogTool, Secret, ToolCall
from chatapp.standalone import backups
from chatapp.toolbox import credentials
from tests.support.replies import Gate, call, reply, text
from tests.support.secret_tools import crm_report
from tests.support.tab import eventually
from tests.support.waits import kind_awaited
from tools import ToolContext
from tools.masking import LogFormatter

VALUE = 'abc123456789012!"zztail/é'
pytestmark = pytest.mark.usefixtures("secret_tools")


def enter(client, value=VALUE, name="CRM_TOKEN"):
    return client.post("/account/secrets/", {f"secret-{name}": value}, headers={"Accept": "text/plain"})


def waits_for(what):
    eventually(lambda: kind_awaited(ToolCall.objects.order_by("pk").last()) == what)


def test_it_is_asked_for_once_and_shows_nowhere(api, tab, owner, server, caplog, tmp_path, settings):
    api.will(reply(call("crm_report", "a")), reply(call("crm_fail", "b")))
    tab.send().until("waiting").click("Approve").shows("CRM_TOKEN").until("waiting")
    eventually(lambda: not server.busy_conversations)
    server.crash()
    assert enter(owner).status_code == 200
    tab.until("idle").has_calls(a="success", b="error")
    assert f'"length": {len(VALUE)}' in api.results["a"]["content"].replace('":2', '": 2')
    assert api.results["b"]["content"] == "Error: Bad token=[masked]"
    backups.write(tmp_path / "backup.zip")  # It has every row and every file.
    with ZipFile(tmp_path / "backup.zip") as backup:
        stored = b"".join(map(backup.read, backup.namelist())).decode(errors="replace")
    log = "\n".join(map(LogFormatter().format, caplog.records))
    assert "Using [masked]" in log
    assert settings.TOOLTRAIL_CREDENTIALS_KEY not in stored
    for each in stored, log, json.dumps(tab.frames), owner.get("/account/").text:
        assert "zztail" not in each


def test_an_early_call_asks_while_claude_writes_and_run_again_asks_anew(api, tab, owner):
    api.will(reply(call("crm_fail", "a"), text("So", gate := Gate())))
    tab.send().has_calls(a="awaiting_approval")
    enter(owner)
    gate.open()
    tab.has_calls(a="error").until("idle")
    owner.post("/account/secrets/remove/", {"name": "CRM_TOKEN"})
    tab.click("Run again").until("waiting")
    enter(owner)
    tab.until("idle").has_calls(a="error")


def test_one_that_is_entered_just_after_the_call_looked_is_not_asked_for(api, tab, owner, monkeypatch):
    async def too_early(user):
        monkeypatch.setattr(credentials, "load_secrets", load_secrets)
        await thread_pools.write(credentials.keep_secret, user, "CRM_TOKEN", VALUE)
        return {}

    load_secrets = credentials.load_secrets
    monkeypatch.setattr(credentials, "load_secrets", too_early)
    api.will(reply(call("crm_fail", "a")))
    tab.ask()
    assert api.results["a"]["content"] == "Error: Bad token=[masked]"


def test_each_user_has_their_own(api, owner, open_tab, sign_in):
    enter(owner)
    api.will(reply(call("crm_fail", "a")))
    theirs = open_tab(client=sign_in("other")).send().until("waiting")
    enter(owner, "another value")
    theirs.do("approve", call=ToolCall.objects.get().pk)
    waits_for("secret")
    theirs.click("Deny").until("idle").has_calls(a="denied")
    owner.user.delete()
    assert not Secret.objects.exists()


def test_a_message_is_no_secret_and_a_hidden_trace_still_asks(api, tab):
    hidden = Assistant.objects.create(name="Quiet", has_all_tools=True, shows_details=False)
    api.will(reply(call("crm_fail", "a")))
    tab.send(assistant=hidden.pk).until("waiting").shows("CRM_TOKEN")
    tab.send("Never mind", assistant=hidden.pk).until("idle").has_calls(a="denied")
    assert not Secret.objects.exists()


@pytest.mark.parametrize("how", ["removed", "key lost"])
def test_it_is_asked_for_again(api, tab, owner, settings, how):
    enter(owner)
    assert "Replace" in owner.get("/account/").text
    if how == "removed":
        owner.post("/account/secrets/remove/", {"name": "CRM_TOKEN"})
    else:
        settings.TOOLTRAIL_CREDENTIALS_KEY = "another"
    assert "Not entered" in owner.get("/account/").text
    api.will(reply(call("crm_fail", "a")))
    tab.send().until("waiting").stop().has_calls(a="cancelled")


def test_bad_values_are_refused(owner):
    assert "CRM_TOKEN must have from 8" in enter(owner, " ab ").text
    assert enter(owner, "x" * 10_001).status_code == enter(owner, name="OTHER").status_code == 400
    assert not Secret.objects.exists()


def test_try_it_uses_the_admins_own(boss):
    url = f"/admin/chatapp/catalogtool/{CatalogTool.objects.get(name='crm_fail').pk}/try/"
    assert "Enter CRM_TOKEN under Account" in boss.post(url, follow=True).text
    enter(boss)
    page = boss.post(url, follow=True).text
    assert "Bad token=[masked]" in page
    assert "zztail" not in page


def test_an_authors_test_passes_its_own():
    assert crm_report(ToolContext(secrets={"CRM_TOKEN": "test"}))[0]["length"] == 4
    with pytest.raises(LookupError, match="not declared"):
        crm_report(ToolContext())


def test_a_short_value_that_was_stored_earlier_is_asked_for_again(api, tab, owner):
    credentials.keep_secret(owner.user, "CRM_TOKEN", "2026")
    api.will(reply(call("crm_fail", "a")))
    tab.send().until("waiting").shows("CRM_TOKEN")
    enter(owner)
    tab.until("idle").has_calls(a="error")
