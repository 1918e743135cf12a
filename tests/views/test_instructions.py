from chatapp.models import Assistant, Prompt
from tests.support.replies import call, reply, thinking
from tests.support.tab import soup


def system_of(request):
    return "".join(block["text"] for block in request["system"])


def test_personal_instructions_follow_the_prompt_in_their_owners_chats_alone(owner, open_tab, sign_in, api):
    assert owner.post("/account/", {"instructions": "Be brief.\r\nUse {metric} <units>."}).status_code == 302
    assert "Use {metric} &lt;units&gt;." in owner.get("/account/").text
    open_tab().ask()
    open_tab(client=sign_in("other")).ask()
    ours, theirs = map(system_of, api.requests)
    assert ours.startswith(theirs)
    assert ours.endswith("<user_instructions>\nBe brief.\nUse {metric} <units>.\n</user_instructions>")
    assert "Be brief" not in theirs


def test_changing_them_keeps_a_chat_with_thinking_alive(owner, tab, api):
    api.will(reply(thinking("Hm"), call("echo", value=1)))
    tab.ask()
    owner.post("/account/", {"instructions": "Be brief."})
    tab.ask()
    owner.post("/account/", {"instructions": " "})
    tab.ask()
    assert ["user_instructions" in system_of(each) for each in api.requests] == [False, False, True, False]


def test_too_long_a_text_is_refused_and_kept_in_the_form(owner):
    assert owner.post("/account/", {"instructions": "a\r\n" * 2000}).status_code == 302
    page = owner.post("/account/", {"instructions": "b" * 4001}).text
    assert "at most 4000 characters" in page
    assert "b" * 4001 in page


def test_they_leave_the_logs_with_the_last_chat_that_used_them(owner, open_tab):
    owner.post("/account/", {"instructions": "I have asthma."})
    for tab, left in zip([open_tab().ask(), open_tab().ask()], [1, 0], strict=True):
        owner.post(f"/c/{tab.id}/delete/")
        assert Prompt.objects.filter(system__contains="asthma").count() == left


def test_with_a_key_the_assistants_starters_lead_and_the_demos_take_one_line(owner, api):
    Assistant.objects.create(name="Ops", is_default=True, starters="Late orders")
    welcome = soup(owner.get("/").text).select_one("#welcome")
    first, *others = welcome.select("button")
    assert (welcome.h2.text.strip(), first.text) == ("Ops", "Late orders")
    assert others == welcome.select("p.demos > [data-demo]") != []


def test_an_admin_can_hide_the_demo_starters(owner, api):
    assert "data-demo" in owner.get("/").text
    Assistant.objects.create(name="Ops", is_default=True, offers_demos=False)
    assert "data-demo" not in owner.get("/").text
