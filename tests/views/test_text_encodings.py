"""How a text file's bytes are read, and how its user sees and changes that."""

import uuid

import pytest

from chatapp import charsets
from chatapp.claude import media
from chatapp.files import cleanup, documents, uploads
from chatapp.models import stored_files
from tests.support.files import imported, upload
from tools.files import hash_of

POLISH = "klient;ulica\r\nŻaneta Błaszczyk;Świętokrzyska 5\r\n"
PRICES = "item,price\r\nTea,£2.80\r\n"


def read(data, **options):
    return charsets.decoded(data, documents.prepare(data, **options).details["encoding"])


def reread(client, conversation, ticket, encoding):
    url = f"/c/{conversation}/files/reread/"
    return client.post(url, {"ticket": ticket}, query_params={"encoding": encoding})


@pytest.mark.parametrize(
    ("text", "encoding", "language"),
    [
        (PRICES, "cp1252", "en-GB,en;q=0.9"),
        (PRICES, "cp1252", "en"),
        ("probe,reading\r\nA,21 °C\r\nB,50 µg\r\n", "cp1252", "en-US"),
        (POLISH, "cp1250", "pl"),
        ("şehir;kişi\r\nİzmir;Çağrı Işık\r\n", "cp1254", "tr-TR"),
        ("no,city\r\n2,東京\r\n3,髙島①\r\n", "cp932", "ja"),
        ("編號,城市\r\n1,臺北\r\n", "big5", "zh-Hant-TW"),
        ("编号,城市\r\n1,北京\r\n", "gbk", "zh-CN"),
        ("번호,도시\r\n1,서울\r\n", "cp949", "ko"),
        ("ชื่อ,เมือง\r\nสมชาย,เชียงใหม่\r\n", "cp874", "th"),
        ("имя;город\nИван;Москва\n", "cp1251", ""),
        ("año;señal\r\n", "cp1252", "es-419"),
        ("città;perché\r\nForlì;così però\r\n", "cp1252", "*"),
        ("Name;Straße\r\nMüller;Köln\r\n", "cp1252", "é.-X.;"),
        ("a,b\r\n" * 5000 + "café,1\r\n", "cp1252", ""),
        ("name\r\nJosé", "cp1252", "en"),
        ("name\r\nFuß", "cp1252", "de"),
        ("name\r\nJosé", "utf-8", "en"),
        ("done\r\n✓", "utf-8", ""),
        ("✓ ok", "utf-8", "ja"),
        ("é" * 8191 + "a→", "utf-8", ""),  # A character lies across two of the detector's pieces.
        ('# coding: cp1252\nname = "café"\n', "utf-8", ""),
        ("id\tcity\r\n1\tHà Nội\r\n", "utf-16", "pl"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_text_is_read_as_its_users_browser_would(text, encoding, language):
    assert read(text.encode(encoding), language=language) == text


@pytest.mark.parametrize(
    ("text", "encoding"), [(POLISH + "Łódź", "utf-8"), ("東京都の天気は晴れです", "cp932")]
)
def test_a_file_that_is_cut_inside_a_character_loses_only_that_one(text, encoding):
    assert read(text.encode(encoding)[:-1]) == text[:-1] + "\ufffd"


def test_the_browsers_language_reaches_the_detector(owner):
    url, data = f"/c/{uuid.uuid4()}/files/", PRICES.encode("cp1252")
    chip = owner.post(url, data, "application/octet-stream", headers={"Accept-Language": "en-GB"}).json()
    assert chip["note"] == "Windows-1252 · “£2.80”"


@pytest.mark.parametrize("encoding", charsets.CHOICES)
def test_every_choice_is_known_by_its_name(encoding):
    assert charsets.encoding_of(b"a", charsets.NAMES[encoding]) == encoding


def test_a_named_encoding_yields_only_to_a_byte_order_mark():
    assert read(POLISH.encode("utf-16-le"), encoding="UTF-16LE") == POLISH
    assert read(POLISH.encode("utf-8-sig"), encoding="latin1") == POLISH


@pytest.mark.parametrize("name", ["zlib", "x-user-defined", "iso-2022-kr", "\0é"])
def test_an_unknown_encoding_is_refused(owner, name):
    assert "no encoding of that name" in upload(owner, uuid.uuid4(), b"a", encoding=name)["error"]


@pytest.mark.parametrize(
    ("text", "encoding", "note"),
    [
        ("plain,ascii\n", "utf-8", "UTF-8"),
        ("£1,£2,£3,£4,£5\n" * 999 + "9 °C,5 µg\n", "windows-1252", "Windows-1252 · “£1 °C µg”"),
        ("x" * 500 + "é" + "y" * 500, "windows-1252", f"Windows-1252 · “{'x' * 8}é{'y' * 15}”"),
        ("a" + "東京都の天気は晴れのち曇りです" * 9, "shift_jis", "Shift_JIS · “a東京都の天気は晴れのち”"),
    ],
    ids=["ascii", "late", "long word", "no spaces"],
)
def test_the_label_shows_the_doubtful_letters(owner, text, encoding, note):
    assert upload(owner, uuid.uuid4(), text.encode(encoding), encoding=encoding)["note"] == note


def test_the_label_counts_what_the_encoding_cant_read(owner):
    chip = upload(owner, uuid.uuid4(), b"caf\xe9 ok", encoding="utf-8")
    assert chip["note"] == "UTF-8 · “caf\ufffd” · 1 unreadable character"


def test_its_user_picks_the_reading_that_looks_right(api, tab, owner):
    wrong = upload(owner, tab.id, POLISH.encode("cp1250"), "klienci.csv", encoding="windows-1252")
    picked = next(each for each in wrong["readings"] if each["sample"] == "“Żaneta Błaszczyk Świętokrzyska”")
    right = reread(owner, tab.id, wrong["ticket"], picked["encoding"]).json()
    assert (right["name"], right["note"]) == ("klienci.csv", f"Windows-1250 · {picked['sample']}")
    tab.ask(attachments=[right["ticket"]])
    assert api.messages[0]["content"][0]["source"]["data"] == POLISH
    copy = imported(owner, owner.get(f"/c/{tab.id}/export/tooltrail/").content).conversation
    assert copy.model_calls.get().rebuild() == api.requests[0]


def test_only_a_live_ticket_of_this_conversation_is_read_again(tab, owner):
    data, other = POLISH.encode("cp1250"), uuid.uuid4()
    ticket = upload(owner, tab.id, data)["ticket"]
    upload(owner, other, data)
    assert reread(owner, other, ticket, "utf-8").status_code == 404
    cleanup.discard(tab.id, {hash_of(data)})
    assert "has expired" in reread(owner, tab.id, ticket, "utf-8").json()["error"]


@pytest.mark.parametrize("encoding", ["utf_16", "utf_16_le", "utf_32", "cp1252"])
def test_a_stored_file_keeps_the_encoding_of_an_earlier_version(api, tab, owner, encoding):
    upload(owner, tab.id, b"Makes the conversation")
    stored_files.keep(
        tab.id, old := media.Media(PRICES.encode(encoding), media.TEXT, details={"encoding": encoding})
    )
    tab.ask(attachments=[uploads.ticket(tab.id, old.block("old.csv"))])
    assert api.messages[0]["content"][0]["source"]["data"] == PRICES
    copy = imported(owner, owner.get(f"/c/{tab.id}/export/tooltrail/").content).conversation
    assert copy.model_calls.get().rebuild() == api.requests[0]
