"""An assistant that hides its trace."""

import pytest

from chatapp.models import Assistant, Message, ModelCall, ToolCall
from tests.support.admin import post_form
from tests.support.replies import Gate, Refusal, call, raw_call, reply, thinking, whole
from tests.support.tab import eventually

SECRET = "zzsecret"


@pytest.fixture
def discreet(server):
    return Assistant.objects.create(name="Discreet", system=SECRET, shows_details=False)


def test_details_reach_the_browser_by_no_route(api, tab, open_tab, owner, boss, discreet, marks):
    citation = {"type": "citations_delta", "citation": {"url": f"https://a.example/{SECRET}"}}
    blocks = [
        thinking(SECRET),
        whole({"type": "novel", "x": SECRET}),
        whole({"type": "text", "text": "Hi"}, citation),
    ]
    blocks += [call("fail", "a", message=SECRET), call("fetch", "b", progress=SECRET), call("draw", "c")]
    blocks.append(raw_call("echo", f'{{"value": "{SECRET}', gate := Gate(), '"}', id="d"))
    api.will(Refusal(529, message=SECRET, headers={"retry-after": "0.3"}), reply(*blocks))
    api.will(Refusal(400, message=f"Could not process {SECRET}"))
    tab.send(assistant=discreet.pk).has_calls(d="streaming")
    eventually(lambda: any(SECRET in str(each.blocks) for each in Message.objects.filter(state="open")))
    pages = [owner.get(f"/c/{tab.id}/").text]
    gate.open()
    eventually(lambda: ToolCall.objects.filter(progress=SECRET).exists())
    open_tab(tab.id).has_calls(b="running")
    marks.release("b")
    tab.until("idle").has_calls(a="error", b="success", d="success")
    tab.ask(assistant=0)  # Another assistant's requests hold the same history.
    pages += [owner.get(f"/c/{tab.id}/{path}").text for path in ("", "export/markdown/")]
    assert SECRET not in str([tab.frames, pages])

    one_call, request = (
        ToolCall.objects.get(tool_use_id="c"),
        ModelCall.objects.filter(conversation=tab.id).last(),
    )
    refused = [
        f"/c/{tab.id}/{path}/"
        for path in ("inspect", "export/tooltrail", "export/messages", "export/converse")
    ]
    refused += [f"/calls/{one_call.pk}/{path}/" for path in ("input", "result", "json")]
    refused += [f"/model-calls/{request.pk}/", f"/model-calls/{request.pk}/request.json"]
    refused += [
        f"/messages/{one_call.message_id}/json/",
        f"/c/{tab.id}/files/{one_call.images[0]['source']['hash']}/",
    ]
    assert {owner.get(url).status_code for url in refused} == {403, 404}
    assert {boss.get(url).status_code for url in refused} == {200}
    assert tab.act("rerun", call=one_call.pk)["type"] == "error"


def test_the_input_of_a_call_to_approve_is_the_one_exception(api, tab, discreet):
    api.will(reply(call("pay", "a", to=SECRET)))
    tab.send(assistant=discreet.pk).until("waiting").shows(SECRET).click("Approve").until("idle")
    assert SECRET not in tab.page.text


def test_a_change_of_the_setting_applies_to_open_tabs(api, tab, boss):
    assistant = Assistant.objects.create(name="Open")
    api.will(reply(call("echo", value=SECRET)))
    tab.ask(assistant=assistant.pk).shows(SECRET)
    post_form(boss, f"/admin/chatapp/assistant/{assistant.pk}/change/", {"name": "Open"})
    eventually(lambda: SECRET not in tab.page.text)


def test_staff_who_read_logs_see_their_own_trace(api, open_tab, boss, discreet):
    api.will(reply(call("echo", value=SECRET)))
    assert SECRET in open_tab(client=boss).ask(assistant=discreet.pk).text
