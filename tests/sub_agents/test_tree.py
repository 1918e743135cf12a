"""All that reads, copies or deletes a conversation follows its sub-agents."""

import io
import json
import re

import pytest
from django.core.management import call_command

from chatapp.exchange.bundle import Unreadable
from chatapp.files import cleanup
from chatapp.models import Assistant, Conversation, DeletedModelCall, ModelCall, Run, ToolCall, stored_files
from chatapp.models.storage import storage
from chatapp.render.usage import Total
from tests.support import long_tasks, outputs
from tests.support.files import attach, imported, pdf, picture
from tests.support.present import presented
from tests.support.replies import Refusal, call, reply
from tests.support.sub_agents import delegating, opened, requests_of, sub_agent
from tests.support.tab import eventually, soup


@pytest.fixture
def audit(api, output_tools, tab, marks):
    """Asks for a turn with two sub-agents. One changes something, and hands over a table and files."""

    def audit(**choices):
        marks.release("w")
        north = [reply(call("write", "w"), call("report", "r"), call("echo", "e", value="zzinput " * 300))]
        south = [reply(call("echo", "s", value="Tejo")), reply("zzsouth")]
        api.will_answer("zztask", *north, reply("zzreport"))
        api.will_answer("south", *south)
        asks = reply(call("delegate", "north", task="zztask"), call("delegate", "south", task="south"))
        api.will(asks, reply("Audited."))
        return tab.ask("Audit", **choices)

    return audit


def exported(client, id_):
    return json.loads(client.get(f"/c/{id_}/export/tooltrail/").content)


def shared(client, tab):
    client.post(f"/c/{tab.id}/share/", {"public": "on"})
    return Conversation.objects.get(pk=tab.id).shares.get().get_absolute_url()


def test_its_tables_and_files_reach_the_user(api, audit, owner):
    tab = audit()
    addresses = outputs.downloads(tab.page)
    assert [owner.get(each).status_code for each in addresses] == [200] * 3
    assert "report.xlsx" in api.result("north")["content"]
    cleanup.discard(tab.id, set(storage().listdir(str(tab.id))[1]))
    picture_of_the_trace = opened(owner, tab, "north").select(".attached img")[-1]["src"]
    assert owner.get(picture_of_the_trace).status_code == 200


def test_it_gets_the_branchs_attachments_from_the_one_folder(api, tab, owner):
    tickets = attach(owner, tab, picture(), b"zz long line\n" * 50_000)
    tab.ask("Keep these", attachments=tickets)
    replies = iter(
        [reply(call("delegate", "a", task="a")), reply(call("read_attachment", "r", file="file", offset=-5))]
    )
    api.default = lambda body: next(replies, reply("OK."))
    tab.ask("Go")
    first = requests_of(api, "a")[0]["messages"][0]["content"]
    assert [block["type"] for block in first if block["type"] != "text"] == ["image", "document"]
    assert "Several files have that name" in api.result("r")["content"]
    assert not storage().exists(str(sub_agent("a").pk))
    for request in sub_agent("a").model_calls.all():
        assert owner.get(f"/model-calls/{request.pk}/").context["is_exact"]


def test_a_new_branch_is_warned_of_what_they_changed_and_run_again_starts_another(api, audit):
    tab = audit()
    last = Conversation.objects.get(pk=tab.id).leaf_id
    assert tab.act("regenerate", message=last)["message"] == "write {}\nreport {}"
    assert "already_ran" in tab.act("rerun", call=tab.row("north")["data-execution"])
    first = sub_agent("south")
    api.will_answer("south", reply("Again."))
    assert tab.act("rerun", call=tab.row("south")["data-execution"])["type"] == "ack"
    eventually(lambda: api.result("south")["content"] == "Again.")
    assert sub_agent("south") != first
    tab.until("idle").click("Previous version")
    eventually(lambda: "zzsouth" in tab.text)


def test_a_fold_and_a_compaction_count_what_they_changed(api, tab, marks):
    marks.release("w")
    api.will(delegating(api, a=[reply(call("write", "w"))]), reply(call("echo", value=1)))
    assert "1 changed something" in tab.ask().text
    long_tasks.play(api)
    tab.do("summarize").until("idle").ask()
    assert "w: write {} (success)" in json.dumps(api.messages)


def test_a_share_has_their_calls_and_none_of_another_branch(api, audit, owner, client):
    tab = audit()
    address = shared(owner, tab)
    page = soup(client.get(address).text)
    assert [each["data-tool-use-id"] for each in page.select(".nested .call")] == ["w", "r", "e", "s"]
    assert not page.select("[data-sub-calls], [data-action]")
    assert "zzinput" in client.get(page.select_one(".nested [data-whole]")["data-whole"]).text
    assert client.get(page.select(".nested .attached img")[-1]["src"]).status_code == 200
    api.will_answer("south", reply(call("echo", "later", value=1)))
    tab.do("rerun", call=tab.row("south")["data-execution"]).until("idle")
    assert (
        client.get(f"{address}calls/{ToolCall.objects.get(tool_use_id='later').pk}/input/").status_code == 404
    )


def test_a_hidden_trace_hides_their_tasks_calls_and_reports(audit, owner, client, boss):
    tab = audit(assistant=Assistant.objects.create(name="Quiet", shows_details=False).pk)
    own = sub_agent("north")
    rows = opened(owner, tab, "north")
    assert [each.text for each in rows.select(".what b")] == ["write", "report", "echo"]
    pages = [tab.html, str(rows), client.get(shared(owner, tab)).text]
    pages += [owner.get(f"/c/{tab.id}/{each}/").text for each in ("export/markdown", "present")]
    for page in pages:
        assert not re.search("zz(task|report|input|detail|south)", page)
    for word in "zzreport", "zzinput", "zztask":
        assert owner.get("/search/", {"q": word}).context["hits"] == []
    for path in "", "export/markdown/", "inspect/", f"answers/{own.leaf_id}/", f"before/{own.leaf_id}/":
        assert owner.get(f"/c/{own.pk}/{path}").status_code == 404
    assert [owner.get(each).status_code for each in outputs.downloads(tab.page)] == [200] * 3
    assert "zzreport" in boss.get(f"/admin/chatapp/conversation/{own.pk}/change/").text


def test_search_and_the_admin_find_them_through_their_chat(audit, owner, boss):
    tab = audit()
    (hit,) = soup(owner.get("/search/", {"q": "Tejo"}).text).select(".hits a")
    assert hit.b.text.split() == ["Audit", "›", "south"]
    assert "Tejo" in owner.get(hit["href"]).text
    for query in "", "Tejo", str(sub_agent("south").pk):
        listed = boss.get("/admin/chatapp/conversation/", {"q": query}).context["cl"].result_list
        assert [each.pk for each in listed] == [tab.id]
    assert "Tejo" in boss.get(f"/admin/chatapp/conversation/{tab.id}/change/").text
    assert boss.get(f"/admin/chatapp/conversation/{sub_agent('south').pk}/delete/").status_code == 403


def test_an_export_holds_the_tree_and_imports_whole(audit, owner, sign_in):
    tab = audit()
    document = exported(owner, tab.id)
    other = sign_in("other")
    copy = imported(other, document).conversation
    assert exported(other, copy.pk) == document
    assert Total.of_all_in(copy) == Total.of_all_in(Conversation.objects.get(pk=tab.id))
    page = soup(other.get(f"/c/{copy.pk}/").text)
    assert [other.get(each).status_code for each in outputs.downloads(page)] == [200] * 3
    assert "Tejo" in other.get(page.select("[data-sub-calls]")[1]["data-sub-calls"]).text
    assert "> **echo** `s`: success" in owner.get(f"/c/{tab.id}/export/markdown/").text

    document["sub_agents"][1]["call"] = 0
    with pytest.raises(Unreadable, match=r"sub_agents\.1"):
        imported(other, document)


def test_a_copy_made_while_one_waits_is_stopped(api, open_tab, owner):
    api.will(delegating(api, a=[reply(call("pay", "p"))]))
    tab = open_tab().send().until("waiting")
    copy = imported(owner, exported(owner, tab.id)).conversation
    assert not Run.objects.filter(conversation__in=Conversation.tree_of(copy.pk), ended_at=None)
    open_tab(copy.pk).ask().has_calls(a="interrupted")


@pytest.mark.parametrize("how", ["page", "user", "prune"])
def test_they_are_deleted_with_their_chat_and_leave_their_figures(audit, owner, how):
    tab = audit()
    requests = ModelCall.objects.count()
    tab.close()
    if how == "page":
        owner.post(f"/c/{tab.id}/delete/")
    elif how == "user":
        owner.user.delete()
    else:
        call_command("prune", older_than=0, stdout=(said := io.StringIO()))
        assert "Deleted 1 conversations" in said.getvalue()
    assert (Conversation.with_hidden.count(), DeletedModelCall.objects.count()) == (0, requests)
    assert not stored_files.may_have_any(tab.id)


def test_present_draws_the_tree_and_compares_it(api, audit, owner):
    tab = audit()
    page = presented(owner, tab.id)
    assert page.all(".lane:not(.nested) .difference") == ["zztask", "south"]
    assert page.all(".lane.nested .name") == ["Claude", "write", "report", "echo", "Claude", "echo"]
    assert "6 model calls" in page.all(".version h2")[0]
    assert page.compare().status_code == 409
    api.will(*(delegating(api, **{task: [reply(call("echo", value=1))]}) for task in "ab"))
    assert page.compare(confirmed="on").status_code == 204
    eventually(lambda: not Run.objects.filter(ended_at=None))
    assert presented(owner, tab.id).titles == ["In parallel", "One at a time"]


def test_claude_is_told_of_a_write_that_ends_after_its_sub_agent(api, tab, marks):
    api.will(delegating(api, a=[reply(call("slow_write", "w")), reply("It timed out.")]))
    tab.ask()
    marks.release("w")
    eventually(lambda: ToolCall.objects.get(tool_use_id="w").ended_late)
    tab.ask("Did it?")
    assert "the call w of slow_write ran to its end" in api.messages[-1]["content"][-1]["text"]


def test_claude_can_read_the_results_of_one_that_failed(api, tab, marks):
    marks.release("w")
    failing = [reply(call("write", "w")), Refusal(403)]
    api.will(delegating(api, a=failing), reply(call("read_result", "r", tool_use_id="w")))
    tab.ask()
    assert "result of w" in api.result("r")["content"]


def test_run_again_warns_of_what_any_earlier_one_changed(api, tab, marks):
    marks.release("w")
    api.will(delegating(api, a=[reply(call("write", "w")), reply("Done")]))
    tab.ask()
    api.will_answer("a", Refusal(403))
    tab.do("rerun", call=tab.row("a")["data-execution"]).has_calls(a="error").until("idle")
    assert "write" in tab.act("rerun", call=tab.row("a")["data-execution"])["message"]


def test_a_copy_of_an_unfinished_one_says_what_it_had_changed(api, open_tab, owner, marks):
    marks.release("w")
    api.will(delegating(api, a=[reply(call("write", "w")), reply(call("pay", "p"))]))
    tab = open_tab().send().until("waiting")
    open_tab(imported(owner, owner.get(f"/c/{tab.id}/export/tooltrail/").content).conversation.pk).ask()
    assert "w: write" in api.result("a")["content"]


def test_a_smaller_model_is_sent_no_more_pages_than_it_takes(api, tab, owner):
    assistant = Assistant.objects.create(name="Audit", sub_agent_model="claude-haiku-4-5")
    api.will(delegating(api, a=[reply("Done.")]))
    tab.ask(assistant=assistant.pk, attachments=attach(owner, tab, pdf(150)))
    assert {block["type"] for block in requests_of(api, "a")[0]["messages"][0]["content"]} == {"text"}
