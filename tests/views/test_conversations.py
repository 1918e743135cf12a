from datetime import timedelta

import pytest
from django.apps import apps
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils.timezone import now

from chatapp.conversations.titles import title_from
from chatapp.models import Assistant, Conversation
from chatapp.views import sidebar as sidebar_view
from tests.support import PATIENCE
from tests.support.files import imported
from tests.support.replies import Gate, call, reply, text
from tests.support.tab import soup


def chat(client, count):
    log = [{"role": ("user", "assistant")[n % 2], "content": f"Message {n}"} for n in range(count)]
    return imported(client, log).conversation


def sidebar(client, **query):
    return [each.text.strip() for each in soup(client.get("/conversations/", query).text).select("h2, a")]


def search(client, words):
    return soup(client.get("/search/", {"q": words}).text).select(".hits a")


@pytest.mark.parametrize(
    ("words", "title"),
    [
        ("Hi Claude, can you please explain monads?", "Explain monads?"),
        ("```py\nx = 1\n```\n## Why does `x` fail", "Why does x fail"),
        ("My build broke this morning. " + "It prints a great deal. " * 9, "My build broke this morning."),
        ("Hello", "Hello"),
        ("長" * 100, "長" * 59 + "…"),
    ],
)
def test_a_title_is_the_gist_of_the_first_words(words, title):
    assert title_from(words) == title


def test_the_list_is_pinned_first_then_grouped_by_date_and_paged(owner):
    for days in 0, 1, 3, *[400] * 40:
        Conversation.objects.filter(pk=chat(owner, 1).pk).update(
            title=f"{days}", updated_at=now() - timedelta(days)
        )
    old = Conversation.objects.filter(title="400").first().pk
    owner.post(f"/c/{old}/pin/", {"pinned": "yes"})
    owner.post(f"/c/{old}/rename/", {"title": " Kế  hoạch "})
    assert sidebar(owner)[:8] == [
        "Pinned",
        "Kế hoạch",
        "Today",
        "0",
        "Yesterday",
        "1",
        "Previous 7 days",
        "3",
    ]
    assert sidebar(owner, page=2)[1:] == ["400"] * 3
    assert [hit.b.text.strip() for hit in search(owner, "ke hoa")] == ["Kế hoạch"]


def test_deleting_leaves_nothing_and_ends_the_run(api, tab, owner, settings):
    api.will(reply(call("draw")), reply(text("Hi", gate := Gate())))
    tab.send().shows("Hi")
    folder = settings.MEDIA_ROOT / str(tab.id)
    assert folder.exists()
    owner.post(f"/c/{tab.id}/delete/")
    assert gate.abandoned.wait(PATIENCE)
    left = {model.__name__ for model in apps.get_app_config("chatapp").get_models() if model.objects.exists()}
    left.discard("SharedValue")  # The server notes its own credentials there, some time after it starts.
    assert left == {"CatalogTool", "DeletedConversation", "DeletedModelCall", "DeletedToolCall", "Spending"}
    assert not folder.exists()


@pytest.mark.parametrize(
    ("words", "marked"),
    [
        ("ha noi", ["Hà", "Nội"]),
        ("DUONG", ["Đường"]),
        ("đườ", ["Đường"]),
        ("weather", ["weather"]),
        ("東京", ["東", "京"]),
        ('"duong*" (-', ["Đường"]),
        ("secondline", ["secondline"]),
    ],
)
def test_search_ignores_case_and_accents(api, tab, owner, boss, words, marked):
    api.will(reply(call("repeat", text="first\nsecondline", times=0)), reply("get_weather in 東京都"))
    tab.ask("padding " * 500 + "Đường ở Hà Nội")
    (hit,) = search(owner, words)
    assert [mark.text for mark in hit.select("mark")] == marked
    assert len(hit.span.text) < 250
    assert soup(owner.get(f"/c/{tab.id}/").text).find(id=hit["href"].partition("#")[2])
    assert search(boss, words) == []


def test_search_reads_json_results_and_text_on_both_sides_of_a_call(api, tab, owner):
    api.will(reply("alpha", call("repeat", text='{"a": "Hu\\u1ebf\\nwalrus"}', times=1), "bravo"))
    tab.ask()
    assert [len(search(owner, words)) for words in ("hue", "walrus", "bravo")] == [1, 1, 1]


def test_search_tells_nothing_of_hidden_details(api, tab, owner):
    api.will(reply(call("echo", value="classified")))
    assistant = Assistant.objects.create(name="Discreet", shows_details=False)
    tab.ask(assistant=assistant.pk)
    assert search(owner, "classified") == []
    Assistant.objects.update(shows_details=True)
    assert len(search(owner, "classified")) == 1


def test_a_long_conversation_opens_with_the_same_work_and_loads_the_rest(owner):
    def work(conversation):
        with CaptureQueriesContext(connection) as queries:
            page = soup(owner.get(conversation.get_absolute_url()).text)
        return len(queries), len(page.select(".item[id^=m]")), page

    short, long = chat(owner, 20), chat(owner, 2000)
    *counts, page = work(long)
    assert counts == list(work(short)[:2])
    earlier = soup(owner.get(page.select_one("[data-earlier]")["data-earlier"]).text)
    shown = [each.text for part in (earlier, page) for each in part.select(".said, .item > p:not(.earlier)")]
    assert shown == [f"Message {n}" for n in range(1960, 2000)]


def chats(owner, count):
    """Newest first."""
    return [imported(owner, [{"role": "user", "content": f"N{n}"}]).conversation for n in range(count)][::-1]


def test_a_title_is_found_by_its_words_in_any_order(owner):
    owner.post(f"/c/{chats(owner, 1)[0].pk}/rename/", {"title": "Kế hoạch quý ba"})
    found = [soup(owner.get("/search/", {"q": q}).text).select(".hits a") for q in ("ba ke hoa", "ke nam")]
    assert list(map(len, found)) == [1, 0]


def test_the_sidebar_holds_the_open_conversation(owner, monkeypatch):
    def listed(url, **query):
        page = soup(owner.get(url, query).text)
        return [
            each.text.strip() for each in (page.find(id="conversations") or page).select("a, [data-page]")
        ]

    monkeypatch.setattr(sidebar_view, "PER_PAGE", 2)
    monkeypatch.setattr(sidebar_view, "FURTHEST", 4)
    *_, third, _, fifth = chats(owner, 5)
    assert listed(third.get_absolute_url()) == ["N4", "N3", "N2", "N1", "Show older"]
    assert listed(fifth.get_absolute_url()) == ["N0", "N4", "N3", "Show older"]
    assert listed("/conversations/", pages=3, open=fifth.pk) == ["N4", "N3", "N2", "N1", "N0"]
    assert listed("/conversations/", pages="x", open="x") == ["N4", "N3", "Show older"]
