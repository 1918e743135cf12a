"""Finding words in scripts without spaces and in long results, also in what an earlier version indexed."""

import re
from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection
from django.utils import timezone

from chatapp.conversations import actions
from chatapp.db import indexing
from chatapp.models import Conversation, Message, SearchEntry, ToolCall, search
from chatapp.runs import late_results
from chatapp.runs.tool_calls import Report
from tests.support.replies import call, reply
from tests.support.tab import soup
from tools.results import Outcome

THAI = "กรุณาส่งใบแจ้งหนี้ของเดือนมีนาคมให้ลูกค้าประจำภายในวันศุกร์"
# Too many different words for PostgreSQL's index.
LEDGER = "opening " + " ".join(f"entry{number}" for number in range(130_000)) + " Überweisung closing"


def marked(client, words):
    """For each hit, what is marked in it."""
    hits = soup(client.get("/search/", {"q": words}).text).select(".hits a")
    return [[mark.text for mark in hit.select("mark")] for hit in hits]


def said(client, text):
    blocks = [{"type": "text", "text": text}]
    conversation = Conversation.objects.create(owner=client.user)
    message = Message.objects.create(conversation=conversation, kind="user", state="done", blocks=blocks)
    SearchEntry.of(message).save()
    return message


def returned(client, result):
    message = said(client, "Hello")
    fields = {"name": "ledger", "input": "{}", "result": result, "result_size": len(result), "index": 0}
    execution = ToolCall.objects.create(conversation=message.conversation, message=message, **fields)
    SearchEntry.of(execution).save()


def migrate_again():
    with connection.schema_editor() as editor:
        editor.execute("DROP INDEX IF EXISTS chatapp_search_too_long")
        import_module("chatapp.migrations.0020_whole_search").index_again(apps, editor)


@pytest.mark.parametrize(
    ("text", "query", "marks"),
    [
        (THAI, "ใบแจ้งหนี้", ["ใบแจ้งหนี้"]),
        (THAI, "วันศุกร์ ประจำ", ["ประจำ", "วันศุกร์"]),
        (THAI, "ให้", ["ให้"]),
        (THAI, "ร์", ["ร์"]),
        (THAI, THAI, [THAI]),
        (THAI * 3 + "ขอบคุณ", "ขอบคุณ", ["ขอบคุณ"]),
        ("ส่งไฟล์PDFภายในปี2570", "pdf ไฟล์ 257", ["ไฟล์", "PDF", "2570"]),
        ("ຂ້ອຍຢາກດື່ມນ້ຳເຢັນ", "ນ້ຳ", ["ນ້ຳ"]),
        ("ខ្ញុំ\u200bចង់\u200bទៅ\u200bផ្សារ", "ទៅផ្សារ", ["ទៅ\u200bផ្សារ"]),
        ("ကျွန်တော်ကျောင်းသွားမယ်", "ကျောင်း", ["ကျောင်း"]),
        ("北京的天气很好", "北京天气", ["北", "京", "天", "气"]),
        ("𠮷𩸽の店", "𩸽", ["𩸽"]),
    ],
    ids=range(12),
)
def test_a_word_is_found_and_marked_within_a_sentence_without_spaces(owner, text, query, marks):
    said(owner, text)
    assert marked(owner, query) == [marks]


def test_other_vowels_or_another_order_are_another_word(owner):
    said(owner, THAI)
    assert [marked(owner, query) for query in ("หนู", "ลูกค้าเดือน", "ลูกค้า zebra", "\u0e48")] == [[]] * 4


def test_a_renamed_title_follows_the_same_rule():
    assert search.holds_all(f"Q1 {THAI}", search.terms_in("มีนาคม q"))
    assert not search.holds_all(f"Q1 {THAI}", search.terms_in("q มีนาคม"))


@pytest.mark.slow
def test_every_word_of_a_long_result_is_found(owner, sign_in):
    returned(owner, LEDGER)
    assert marked(owner, "uberweis") == [["Überweisung"]]
    assert marked(owner, "closing opening") == [["opening"]]
    assert (
        marked(owner, "clos opening") == marked(owner, "losing") == marked(sign_in("other"), "closing") == []
    )


@pytest.mark.slow
def test_words_that_are_found_before_the_transaction_are_indexed_with_the_tools_name(api, tab, owner):
    api.will(reply(call("repeat", "a", text="ma ze", times=30_001)))
    tab.ask()
    assert marked(owner, "repeat zema")[0][0] == "zema"


@pytest.mark.slow
def test_the_upgrade_indexes_again_what_was_cut_or_split(owner):
    said(owner, THAI)
    returned(owner, LEDGER)
    said(owner, "word " * 50_000 + "postscript")
    indexing.catch_up()
    before = list(SearchEntry.objects.order_by("pk"))
    SearchEntry.objects.all().delete()
    for entry in before:
        text = entry.call.result[:100_000] if entry.call else entry.message.searchable_text[:200_000]
        entry.words = " ".join(re.findall(r"\w+", text.lower()))
    SearchEntry.objects.bulk_create(before)
    queries = "เดือน", "closing", "postscript"
    assert [marked(owner, query) for query in queries] == [[], [], []]
    migrate_again()
    assert [marked(owner, query) for query in queries] == [[[query]] for query in queries]
    assert list(SearchEntry.objects.order_by("pk")) == before


def test_a_search_finds_what_has_only_been_marked_and_a_later_result_replaces_the_first(chat):
    def found(word):
        return indexing.matching([word]).count()

    chat.send("Apples").respond("Pears", call("write", "a"))
    actions.stop(chat.user, chat.id)
    assert not chat.look().run.conversation.messages.filter(pk__in=SearchEntry.objects.values("message"))
    assert [found(word) for word in ("apples", "pears", "stopped", "plums")] == [1, 1, 1, 0]
    late_results.record(
        chat.id, Report(chat.call("a").pk, timezone.now(), outcome=Outcome("success", "Plums"))
    )
    assert [found(word) for word in ("apples", "pears", "stopped", "plums")] == [1, 1, 0, 1]
