"""What a message decides, which assistant answers, and what an admin's page saves."""

import pytest

from chatapp.models import Assistant, CatalogTool, ToolCall
from tests.support.replies import call, reply
from tests.support.tab import soup


def test_a_message_decides_only_the_calls_that_it_names(api, tab):
    api.will(reply(call("pay", "seen"), call("pay", "unseen"), call("ask_user", "asked", question="Which?")))
    tab.send().until("waiting").send("No", decides=[ToolCall.objects.get(tool_use_id="seen").pk])
    tab.has_calls(seen="denied", unseen="awaiting_approval", asked="awaiting_approval").until("waiting")
    tab.send("A program names none").has_calls(unseen="denied", asked="success").until("idle")


def changes(tab):
    return [mark.text.split("“")[1].split("”")[0] for mark in tab.page.select("[data-assistant-change]")]


def test_the_transcript_marks_each_change_of_assistant_on_its_branch(tab, open_tab):
    poet = Assistant.objects.create(name="Poet")
    assert changes(tab.ask(assistant=poet.pk).ask()) == []
    assert changes(tab.ask(assistant=0).ask()) == ["Default"]
    last = tab.page.select("[data-action=regenerate]")[-1]["data-message"]
    tab.do("regenerate", message=last, assistant=poet.pk).until("idle")
    assert changes(tab) == changes(open_tab(tab.id)) == ["Default", "Poet"]


def test_a_program_goes_on_with_the_new_default_and_the_page_asks(api, tab, owner):
    tab.ask()
    Assistant.objects.create(name="Ours", system="Ours.", is_default=True)
    assert soup(owner.get(f"/c/{tab.id}/").text).select("#withdrawn:not([hidden])")
    assert (changes(tab.ask()), api.system) == (["Ours"], "Ours.")
    assert not soup(owner.get(f"/c/{tab.id}/").text).select("#withdrawn:not([hidden])")


@pytest.mark.parametrize("shown", ["", "allow"])
def test_a_stale_tools_list_saves_only_the_rows_that_were_changed(server, boss, shown):
    CatalogTool.objects.update(policy=shown)
    form = soup(boss.get(url := "/admin/chatapp/catalogtool/").text).select_one("#changelist-form")
    data = {each["name"]: each.get("value", "") for each in form.select("input[type=hidden]")}
    data |= {each["name"]: shown for each in form.select("select[name$=policy]")}
    first, second = CatalogTool.objects.all()[:2]
    CatalogTool.objects.filter(pk=first.pk).update(policy="off")
    assert boss.post(url, {**data, "form-1-policy": "off", "_save": "Save"}).status_code == 302
    assert list(CatalogTool.objects.filter(policy="off")) == [first, second]
