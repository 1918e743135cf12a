"""Word, Excel and PowerPoint attachments."""

import struct
import uuid
from datetime import date, datetime, time, timedelta

import pytest
from openpyxl.comments import Comment
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from chatapp.files import child_process, documents
from chatapp.files.office.conversion import convert
from chatapp.models import ModelCall
from tests.support.files import upload
from tests.support.office import docx, packed, paragraph, parts_of, pptx, workbook, xlsx

CELLS = "".join(f"<w:tc>{paragraph(text)}</w:tc>" for text in ("Huế", "12"))
REPORT = docx(f"{paragraph('Summary')}<w:tbl><w:tr>{CELLS}</w:tr></w:tbl>", footnote="Unaudited")


def as_text(data):
    about, text = convert(data, "xlsx")
    assert not about["missed"]
    return text


def with_cells(xml):
    parts, sheet = parts_of(xlsx(workbook([1]))), "xl/worksheets/sheet1.xml"
    before, _, rest = parts[sheet].decode().partition("<sheetData>")
    parts[sheet] = f"{before}<sheetData><row>{xml}</row>{rest[rest.index('</sheetData>') :]}"
    return packed(parts)


def claiming(size):
    """A document whose last part claims to unpack to `size` bytes."""
    at = REPORT.rindex(b"PK\x01\x02") + 24
    return REPORT[:at] + struct.pack("<I", size) + REPORT[at + 4 :]


@pytest.mark.parametrize(
    ("name", "data", "words", "note"),
    [
        ("Báo cáo.docx", REPORT, ["Summary", "| Huế | 12 |", "Unaudited"], "As text"),
        ("sales.xlsx", xlsx(workbook(["Huế", 12])), ["## Sheet: Sheet\nrow,A,B\n1,Huế,12"], "As text"),
        (
            "plan.pptx",
            pptx("Plan", "Speak slowly"),
            ["(Slide 1)", "Plan", "> Speak slowly", "pictures and other media (1)"],
            "As text, without pictures, charts or objects",
        ),
    ],
    ids=["docx", "xlsx", "pptx"],
)
def test_claude_reads_it_as_text_converted_once(api, tab, owner, monkeypatch, name, data, words, note):
    chip = upload(owner, tab.id, data, name)
    monkeypatch.delattr(documents, "office_file")
    link = tab.ask(attachments=[chip["ticket"]]).page.select_one("a.file")
    sent = api.messages[0]["content"][0]["source"]["data"]
    assert [each for each in words if each not in sent] == []
    assert (chip["note"], link.small.text.partition(" · ")[2]) == (note, note)
    download = owner.get(link["href"])
    assert download.content == data
    assert download["Content-Disposition"].rstrip('"').endswith(name[-6:])
    assert ModelCall.objects.get().rebuild() == api.requests[0]


@pytest.mark.parametrize(
    ("value", "shown_as", "text"),
    [
        (date(2026, 1, 2), "dd/mm/yy", "2026-01-02"),
        (46024, "mm-dd-yy", "2026-01-02"),
        (datetime.fromisoformat("2026-01-02 09:30"), "d mmm", "2026-01-02 09:30:00"),
        (time(18), "h:mm", "18:00:00"),
        (timedelta(hours=36, seconds=5), "[h]:mm", "36:00:05"),
        (20260102, "yyyy-mm-dd", "20260102"),
        (0.07, "0%", "7%"),
        (0.12345, "0%", "12.345%"),
        (7, '0"%"', "7"),
        (-5, "#,##0;[Red]#,##0", "-5"),
        (0.1 + 0.2, "0", "0.3"),
        (501, "00000", "00501"),
        (True, "General", "TRUE"),
        ('a,"b"', "General", '"a,""b"""'),
        ("_xD83D__xDE00_", "General", "😀"),
    ],
)
@pytest.mark.filterwarnings("ignore:Cell A1 is marked as a date")
def test_a_cell_gives_what_it_holds(value, shown_as, text):
    book = workbook([value])
    book.active["A1"].number_format = shown_as
    assert as_text(xlsx(book)).endswith(f"row,A\n1,{text}\n")


def test_dates_survive_an_east_asian_format_the_1904_system_and_an_odd_fill():
    book = workbook([date(2026, 1, 2)])
    book.epoch, book.active["A1"].number_format = CALENDAR_MAC_1904, "mm-dd-yy"
    parts = parts_of(xlsx(book))
    styles = parts["xl/styles.xml"].replace(b'numFmtId="14"', b'numFmtId="31"')
    parts["xl/styles.xml"] = styles.replace(b"</fills>", b"<fill/></fills>")
    assert as_text(packed(parts)).endswith("1,2026-01-02\n")


def test_a_documents_header_and_comments_are_kept_and_its_tracked_changes_are_marked():
    deleted = '<w:p><w:del w:id="1"><w:r><w:delText>Monday</w:delText></w:r></w:del></w:p>'
    _file, text = documents.office_file(
        docx(deleted + paragraph("Friday"), header="Draft", comment="Sure?"), "docx"
    )
    assert text.strip().split("\n\n")[1:] == [
        "[Tracked changes are shown as if accepted.]",
        "Friday",
        "Page header: Draft",
        "Comment by An: Sure?",
    ]


def test_a_formula_gives_its_saved_value_or_else_itself():
    cells = (
        '<c r="A1"><f t="shared" si="0" ref="A1:B1">A2*2</f><v>84</v></c>'
        '<c r="B1"><f t="shared" si="0"/></c>'
        '<c r="C1" t="e"><f>1/0</f><v>#DIV/0!</v></c>'
        '<c r="D1"><f>SUM(A:A)</f><v>0</v></c>'  # The workbook asks to be calculated on opening.
    )
    assert as_text(with_cells(cells)).endswith("1,84,=B2*2,#DIV/0!,=SUM(A:A)\n")


def test_every_sheet_is_read_with_its_notes_and_units_however_far_apart_its_cells_are():
    book = workbook([9.5])
    book.active["A1"].comment, book.active["A1"].number_format = Comment("Check", "An"), '0.00 "€"'
    far = book.create_sheet("Far")
    far["A1"], far["XFD1048576"], far.sheet_state = "first", "last", "hidden"
    assert as_text(xlsx(book)).endswith(
        '## Sheet: Sheet\n[Number format in A: 0.00 "€"]\nrow,A\n1,9.5\nNote on A1: Check\n\n'
        "## Sheet: Far (hidden)\nrow,A,XFD\n1,first,\n1048576,,last\n"
    )


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (REPORT[:-40], "is damaged"),
        (with_cells("<c"), "is damaged"),
        (docx(paragraph("Read") + "<w:p><w:r><w:t>Lost</w:r>"), "is damaged"),
        (claiming(10), "is damaged"),
        (claiming(2_000_000_000), "unpacks to more than 300 MB"),
        (b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "is encrypted"),
        (docx(""), "holds no text"),
    ],
    ids=["cut off", "bad sheet", "bad body", "false size", "bomb", "encrypted", "blank"],
)
def test_one_that_cant_be_read_is_refused_with_the_cause(owner, data, cause):
    assert cause in upload(owner, uuid.uuid4(), data)["error"]


@pytest.mark.parametrize(
    ("code", "seconds", "cause"),
    [("import os; os._exit(134)", 60, "crashed"), ("import time; time.sleep(60)", 0.05, "took over")],
)
def test_a_converter_that_crashes_or_hangs_costs_only_that_upload(owner, monkeypatch, code, seconds, cause):
    call = child_process.call
    monkeypatch.setattr(documents, "CONVERSION_SECONDS", seconds)
    monkeypatch.setattr(child_process, "call", lambda *_, **limits: call("builtins:exec", code, **limits))
    assert cause in upload(owner, uuid.uuid4(), REPORT)["error"]
