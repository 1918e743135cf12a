"""A link that is made while a call waits gives away nothing that its owner hadn't seen."""

import pytest

from chatapp.models import Share, ToolCall
from tests.support.inbox import decide
from tests.support.replies import Refusal, call, reply
from tests.support.sub_agents import delegating
from tests.support.tab import eventually

LATER = "This call ended after the link was made."


@pytest.fixture
def share(tab, owner, client):
    """Makes a link. What it returns reads all that a stranger can get through that link."""

    def share():
        owner.post(f"/c/{tab.id}/share/", {"public": "on"})
        link = Share.objects.latest("pk").get_absolute_url()

        def read():
            addresses = [link, f"{link}present/"]
            for pk in ToolCall.objects.order_by("pk").values_list("pk", flat=True):
                parts = "input", "result", "outputs/0/download"
                addresses += [f"{link}calls/{pk}/{part}/" for part in parts]
            return [
                each.getvalue().decode() for each in map(client.get, addresses) if each.status_code == 200
            ]

        return read

    return share


@pytest.mark.parametrize("chat_goes_on", [False, True])
@pytest.mark.parametrize(("verdict", "news"), [("approve", "Refunded 900"), ("deny", "zzreason")])
def test_a_link_shows_no_later_result(api, tab, finance, share, verdict, news, chat_goes_on):
    api.will(reply(call("echo", "e", value="zzearly"), call("refund", "a", amount=900)))
    tab.send().has_calls(e="success").until("waiting")
    if chat_goes_on:
        tab.send("Meanwhile").shows("OK.").until("waiting")
    read = share()
    assert "Refund €900" in read()[0]
    decide(finance, verdict, reason="zzreason")
    tab.shows(news).until("idle")

    page, present, *values = read()
    assert (news in page, news in present, news in "".join(values)) == (False, False, False)
    assert values == ['{"value":"zzearly"}', "zzearly", '{"amount":900}']
    assert LATER in page
    assert news in share()()[0]


def test_nor_a_sub_agents_report_or_files(api, tab, finance, share, output_tools):
    steps = [
        reply(call("refund", "r", amount=900)),
        reply(call("export_orders", text="zzfile")),
        reply("zzreport"),
    ]
    api.will(delegating(api, a=steps))
    tab.send().until("waiting")
    read = share()
    decide(finance, "approve", "r")
    tab.shows("zzreport").shows("late-orders.xlsx").until("idle")
    assert "zzfile" in share()()
    whole = "".join(read())
    assert [each in whole for each in ("zzreport", "late-orders", "zzfile", "Refunded")] == [False] * 4
    assert LATER in whole


def test_nor_why_it_failed_but_what_it_had_handed_over(api, tab, finance, share, output_tools):
    calls = call("export_orders", text="zzfile"), call("refund", "r", amount=900)
    api.will(delegating(api, a=[*map(reply, calls), Refusal(403)]))
    tab.send().until("waiting")
    read = share()
    decide(finance, "approve", "r")
    tab.shows("The API key may not be used").until("idle")
    page, _present, *values = read()
    assert ("The API key" in page, "late-orders.xlsx" in page, "zzfile" in values) == (False, True, True)


def test_nor_the_file_of_a_sub_agents_write_that_outlasts_stop(api, tab, share, output_tools, marks):
    api.will(delegating(api, a=[reply(call("slow_export", "w"))]))
    tab.send()
    eventually(lambda: marks.count("w"))
    tab.stop()
    read = share()
    before = read()
    marks.release("w")
    (output,) = eventually(lambda: ToolCall.objects.get(tool_use_id="a").outputs)
    assert (output["name"] in "".join(read()), output["name"] in share()()[0]) == (False, True)
    assert len(read()) == len(before) - 1  # No file has come, and the write's own error has gone.
