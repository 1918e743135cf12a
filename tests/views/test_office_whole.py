"""An Office file reaches Claude whole, or with a mark of what didn't. What it hides is marked too."""

from collections import Counter

import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.chart import BarChart
from openpyxl.comments import Comment
from openpyxl.formatting.rule import Rule
from openpyxl.styles import Font
from openpyxl.styles.differential import DifferentialStyle
from openpyxl.styles.numbers import NumberFormat

from chatapp.exchange.bundle import Unreadable
from chatapp.files import documents
from chatapp.files.office import missed, sheets
from chatapp.files.office.conversion import convert
from tests.support.files import imported, upload
from tests.support.office import docx, edited, packed, paragraph, parts_of, pptx, workbook, xlsx

SLIDE = "ppt/slides/slide1.xml"
RAISED, LOWERED = '<w:vertAlign w:val="superscript"/>', '<w:vertAlign w:val="subscript"/>'
HIDE, STRIKE = "<w:vanish/>", "<w:strike/>"
STYLES = (
    f'<w:style w:styleId="Secret"><w:rPr>{HIDE}</w:rPr></w:style>'
    '<w:style w:styleId="Answer"><w:basedOn w:val="Secret"/></w:style>'
)


def run(text, properties=""):
    return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"


def moved(text, half_points):
    return run(text, f'<w:position w:val="{half_points}"/>')


def line(*runs):
    return f"<w:p>{''.join(each if each.startswith('<') else run(each) for each in runs)}</w:p>"


def symbol(code, font="Symbol"):
    return f'<w:r><w:sym w:font="{font}" w:char="{code}"/></w:r>'


def field(code, settings=""):
    start = f'<w:fldChar w:fldCharType="begin"><w:ffData>{settings}</w:ffData></w:fldChar>'
    pieces = start, f"<w:instrText>{code}</w:instrText>", '<w:fldChar w:fldCharType="end"/>'
    return "".join(f"<w:r>{each}</w:r>" for each in pieces)


def control(content):
    return f"<w:sdt><w:sdtPr/><w:sdtContent>{content}</w:sdtContent></w:sdt>"


def cell(text):
    return f"<w:tc>{paragraph(text)}</w:tc>"


def whole(data, kind):
    about, text = convert(data, kind)
    assert (about["missed"], about["leaves_out"] and kind != "pptx") == (0, False)
    return text


def slide_with(shapes):
    return edited(pptx("Plan", "Slowly"), SLIDE, "</p:spTree>", f"{shapes}</p:spTree>")


def shape(runs, placeholder="", hidden=0):
    about = f'<p:nvSpPr><p:cNvPr hidden="{hidden}"/><p:nvPr>{placeholder}</p:nvPr></p:nvSpPr>'
    return f"<p:sp>{about}<p:txBody><a:p>{runs}</a:p></p:txBody></p:sp>"


def drawn(text, properties="<a:rPr/>"):
    return f"<a:r>{properties}<a:t>{text}</a:t></a:r>"


ROW = f"<w:tr>{cell('Taxi')}{control(cell('31'))}</w:tr>"
SIZES = '<w:listEntry w:val="Small"/><w:listEntry w:val="Large"/>'
WORD = {
    "Take 25 µg at ≥ −4°": line("Take 25 ", symbol("F06D"), "g at ", symbol("F0B3"), " ", symbol("2D"), "4°"),
    "10 kΩ": line("10 k", run("W", '<w:rFonts w:ascii="Symbol"/>')),
    "α 5 µg": line(run("a 5 µ", '<w:rFonts w:ascii="Symbol" w:hAnsi="Arial"/>'), "g"),
    "5 µg": line(run("5 \uf06dg", '<w:rFonts w:hAnsi="Symbol"/>')),
    "✓ Done": line(symbol("F0FC", "Wingdings"), " Done"),
    "5 ± 1": line("5 ", field('SYMBOL 177 \\f "Symbol" \\s 10'), " 1"),
    "40 m², 10⁻³, CO₂": line("40 m", run("2", RAISED), ", 10", run("-3", RAISED), ", CO", run("2", LOWERED)),
    "2^(0.5) on the 1st": line("2", run("0.5", RAISED), " on the 1", run("st", RAISED)),
    "10^(-0.5) s": line("10", *(run(each, RAISED) for each in "-0.5"), " s"),
    "10³ of H₂O": line("10", moved("3", 6), " of H", moved("2", "-2pt"), "O"),
    "\n10³ of 103": line(moved("10", -4), moved("3", 2), moved(" of 10", -4), moved("3", -5)),
    "\n⟦struck out: 900⟧800": line(run("9", STRIKE), run("00", "<w:dstrike/>"), "800"),
    "pages 10-20": line("pages 10", "<w:r><w:noBreakHyphen/></w:r>", "20"),
    "☒ Yes ☐ No": line(
        field("FORMCHECKBOX", '<w:checkBox><w:default w:val="1"/></w:checkBox>'),
        " Yes ",
        field("FORMCHECKBOX", '<w:checkBox><w:default w:val="1"/><w:checked w:val="0"/></w:checkBox>'),
        " No",
    ),
    "Size: Large": line(
        "Size: ", field("FORMDROPDOWN", f'<w:ddList><w:result w:val="1"/>{SIZES}</w:ddList>')
    ),
    "Size: Small": line("Size: ", field("FORMDROPDOWN", f"<w:ddList>{SIZES}</w:ddList>")),
    "Sign here": line(field("MACROBUTTON NoMacro Sign here")),
    "京都(きょうと)へ": line(
        f"<w:r><w:ruby><w:rt>{run('きょうと')}</w:rt><w:rubyBase>{run('京都')}</w:rubyBase></w:ruby></w:r>",
        "へ",
    ),
    "| Taxi | 31 |": f"<w:tbl>{control(control(ROW))}</w:tbl>",
    "Sale": line('<w:r><w:pict><v:shape><v:textpath string="Sale"/></v:shape></w:pict></w:r>'),
    "Once 🙂.": line(
        "Once ",
        f'<mc:AlternateContent><mc:Choice Requires="v"/><mc:Fallback>{run("🙂")}</mc:Fallback>'
        "</mc:AlternateContent>",
        ".",
    ),
    "un**believ**able 2*3": line("un", run("believ", "<w:b/>"), "able 2*3"),
    "$x+12$": line("<m:oMath><m:r><m:t>x+1</m:t></m:r><m:r><m:t>2</m:t></m:r></m:oMath>"),
}


@pytest.mark.parametrize("text", WORD, ids=ascii)
def test_word_text_reads_as_it_looks(text):
    assert text in whole(docx(WORD[text]), "docx")


@pytest.mark.parametrize(
    "chunk",
    [
        "<style>p {}</style><h1>Café</h1><p>12\n m<sup>2</sup></p>".encode(),
        b"MIME-Version: 1.0\nContent-Type: multipart/related; boundary=b\n\n--b\n"
        b"Content-Type: text/html; charset=windows-1252\nContent-Transfer-Encoding: quoted-printable\n\n"
        b"<p>Caf=E9</p>12 m=B2\n--b--\n",
        rb"{\rtf1\ansi\ansicpg1252 Caf\'e9\par 12 m\'b2\par}",
        "\ufeff".encode() + rb"{\rtf1\mac\ansicpg10000 Caf\'8e\par 12 m{\super 2}}",
        docx(paragraph("Café") + line("12 m", run("2", RAISED))),
    ],
    ids=["html", "mht", "rtf", "mac rtf", "docx"],
)
def test_a_file_that_word_merges_in_is_read_in_its_place(chunk):
    data = docx(f'{paragraph("Before")}<w:altChunk r:id="aFChunk"/>{paragraph("After")}', chunk=chunk)
    assert whole(data, "docx").endswith("]\n\nBefore\n\nCafé\n\n12 m²\n\nAfter\n")


@pytest.mark.parametrize(
    ("body", "mark"),
    [
        ('<w:altChunk r:id="aFChunk"/>', "embedded files (1)"),
        (line(symbol("F021", "Webdings")), "symbols (1)"),
    ],
)
def test_what_cant_be_text_is_marked(body, mark):
    about, text = convert(docx(paragraph("Read") + body, chunk=b"\0\1\2"), "docx")
    assert about["leaves_out"]
    assert mark in text


def test_a_slide_keeps_its_powers_symbols_and_footer():
    micro = drawn("\uf06dm", '<a:rPr><a:sym typeface="Symbol"/></a:rPr>')
    shapes = shape(drawn("10") + drawn("6", '<a:rPr baseline="30000"/>') + drawn(" ") + micro)
    shapes += shape(drawn("Internal"), '<p:ph type="ftr"/>')
    assert "Plan\n\n10⁶ µm\n\nInternal\n" in whole(slide_with(shapes), "pptx")


def test_a_sheet_keeps_its_powers_links_and_footer():
    raised = TextBlock(InlineFont(vertAlign="superscript"), "3")
    book = workbook(
        [CellRichText("10", raised), CellRichText(TextBlock(InlineFont(rFont="Symbol"), "m"), "g")]
    )
    book.active["A1"].hyperlink = "https://example.com/a"
    book.active.oddFooter.left.text = "R&&D only"
    text = whole(xlsx(book), "xlsx")
    assert text.endswith("Page footer: R&D only\nrow,A,B\n1,10³,µg\n[Links: A1 https://example.com/a]\n")


def test_a_slides_runs_share_their_marks():
    power = "".join(drawn(each, '<a:rPr baseline="30000"/>') for each in "0.5")
    shapes = shape(drawn("900", '<a:rPr strike="sngStrike"/>') + drawn("800") + power)
    assert "\n⟦struck out: 900⟧800^(0.5)\n" in whole(slide_with(shapes), "pptx")


@pytest.mark.parametrize("part", ["header1", "comments", "footnotes"])
def test_struck_text_is_marked_outside_the_body(part):
    data = docx(paragraph("Offer"), header="x", comment="x", footnote="x")
    data = edited(data, f"word/{part}.xml", paragraph("x"), line(run("900", STRIKE), "800"))
    assert ": ⟦struck out: 900⟧800\n" in whole(data, "docx")


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ('50 <font face="Symbol">m</font>g <del>900</del>800', "50 µg ⟦struck out: 900⟧800"),
        ("<span style=\"font-family: 'Symbol', serif\"><b>W</b></span>W", "ΩW"),
        ("10<sup>-0<i>.</i>5</sup>", "10^(-0.5)"),
        ('Ask 9<span style="DISPLAY: none">Take<wbr> <span>7</span>.</span>!', "Ask 9⟦hidden: Take 7.⟧!"),
        ("<style><!-- p.a, .b {display:none} --></style><p class=a>7<p>9", "⟦hidden: 7⟧\n\n9"),
        ("Age <input value=42><input type=hidden value=7> <input type=checkbox checked>", "Age 42 ☒"),
        ("<a href=tel:115>Call</a> <a href=#top>up</a>", "(tel:115) Call up"),
        ("<div hidden><b>7</div></b>9", "⟦hidden: 7⟧\n\n9"),
    ],
)
def test_a_merged_page_reads_as_it_looks(page, text):
    about, converted = convert(docx('<w:altChunk r:id="aFChunk"/>', chunk=page.encode()), "docx")
    assert converted.endswith(f"\n{text}\n")
    assert (about["hidden"], about["missed"]) == (["text"] if "hidden" in text else [], 0)


FONTS = r"{\fonttbl{\f0\fcharset0 Arial;}{\f1\fcharset2{\*\panose 05}Symbol;}{\f2\fcharset128 Mincho;}}"


@pytest.mark.parametrize(
    ("rtf", "text"),
    [
        (r"10{\super 3} CO\sub 2\nosupersub  2\up6 0.5\up0  s", "10³ CO₂ 2^(0.5) s"),
        (r"50 {\f1 m}g \f1\'b3\u-3987\'6d\plain m", "50 µg ≥µm"),
        (r"{\strike 9}{\deleted 00}800 \v Take 7\v0 !", "⟦struck out: 900⟧800 ⟦hidden: Take 7⟧!"),
        (r"{\f2\'93\'8c\'8b\'9e} \uc2\u8364??5 \uc1\u-10179?\u-8638? \{1\}", "東京 €5 🙂 {1}"),
        (r"{\header Draft}A{\*\annotation Why?}B", "Draft\n\nA\n\nWhy?\n\nB"),
        (r"{\info{\title No}}{\*\novel No}{\field{\*\fldinst PAGE}{\fldrslt 4}}", "4"),
        (r'5 {\field{\*\fldinst SYMBOL 109 \\f "Symbol" \\s 10}{\fldrslt\f1}}g', "5 µg"),
        (r'{\field{\*\fldinst {HYPERLINK "tel:115"}}{\fldrslt Call}}', "(tel:115) Call"),
        (r"So {\mmath{\*\moMath{\mr x=1}}{\mmathPict{\pict 00}}}.", r"So \$x=1$."),
        (r"Taxi\cell 31\cell\row 10\_20", "Taxi | 31 |\n\n10-20"),
    ],
    ids=range(10),
)
def test_a_merged_rtf_file_reads_as_it_looks(rtf, text):
    chunk = rf"{{\rtf1\ansi\deff0{FONTS}{rtf}}}".encode()
    assert whole(docx('<w:altChunk r:id="aFChunk"/>', chunk=chunk), "docx").endswith(f"]\n\n{text}\n")


@pytest.mark.parametrize("chunk", [b"A<img src=a.png>B", rb"{\rtf1 A{\*\shppict{\pict\bin2 }}}}B}"])
def test_a_merged_files_picture_is_marked(chunk):
    about, text = convert(docx('<w:altChunk r:id="aFChunk"/>', chunk=chunk), "docx")
    assert about["leaves_out"]
    assert text.endswith("pictures and other media (1).]\n\nA⟦a picture⟧B\n")


@pytest.mark.parametrize(
    ("value", "font", "text"),
    [
        ("m", Font(name="Symbol"), "µ"),
        ("ü", Font(name="Wingdings"), "✓"),
        (-4, Font(name="Symbol"), "-4"),
        ("=A2", Font(name="Symbol"), "=A2"),
        (900, Font(strike=True), "⟦struck out: 900⟧"),
        (CellRichText(TextBlock(InlineFont(strike=True), "900"), "800"), Font(), "⟦struck out: 900⟧800"),
        # As Excel writes it: the first run has the cell's font.
        (
            CellRichText("900", TextBlock(InlineFont(b=True), "800")),
            Font(strike=True),
            "⟦struck out: 900⟧800",
        ),
        (CellRichText("m", TextBlock(InlineFont(rFont="Arial"), "g")), Font(name="Symbol"), "µg"),
    ],
    ids=range(8),
)
def test_a_cell_reads_as_its_font_shows_it(value, font, text):
    book = workbook([value, "m"])
    book.active["A1"].font = font
    assert whole(xlsx(book), "xlsx").endswith(f"\n1,{text},m\n")


def test_a_shared_string_takes_the_font_of_each_cell():
    book = workbook([1, 1])
    book.active["A1"].font = Font(name="Symbol")
    data = edited(xlsx(book), "xl/worksheets/sheet1.xml", 't="n"><v>1<', 't="s"><v>0<')
    strings = '<sst xmlns="urn:sheet"><si><novel><t>m</t></novel><rPh><t>em</t></rPh></si></sst>'
    assert whole(packed(parts_of(data) | {"xl/sharedStrings.xml": strings}), "xlsx").endswith("\n1,µ,m\n")


def test_struck_text_is_marked_in_a_cells_note():
    book = workbook([1])
    book.active["A1"].comment = Comment("x", "An")
    struck = "<r><rPr><strike/></rPr><t>900</t></r><r><t>800</t></r>"
    data = edited(xlsx(book), "xl/comments/comment1.xml", "<t>x</t>", struck)
    assert whole(data, "xlsx").endswith("Note on A1: ⟦struck out: 900⟧800\n")


def test_a_workbooks_chart_gives_its_words():
    book, chart = workbook([1]), BarChart()
    chart.title = "Sales fell"
    book.active.add_chart(chart)
    about, text = convert(xlsx(book), "xlsx")
    assert (about["leaves_out"], about["missed"]) == (True, 0)
    assert text.endswith("[More words of charts and diagrams:]\nSales fell\n")


@pytest.mark.slow
def test_a_zip_with_windows_names_is_read():
    parts = parts_of(xlsx(workbook(["Huế", 12])))
    file = documents.prepare(packed({name.replace("/", "\\").lower(): each for name, each in parts.items()}))
    assert file.other_forms[0].decode().endswith("1,Huế,12\n")


UNKNOWN = {
    "docx": docx(f"{paragraph('Due 30')}<w:novel>{paragraph('Pay 30 now')}</w:novel>"),
    "pptx": slide_with(f"{shape(drawn('Due 30'))}<p:novel>{shape(drawn('Pay 30 now'))}</p:novel>"),
    "xlsx": packed(
        parts_of(xlsx(workbook(["Due 30"])))
        | {"xl/novel.xml": "<notes><note><t>Pay 30 now</t></note></notes>"}
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", UNKNOWN)
def test_what_a_converter_drops_is_marked_for_the_user_and_quoted_to_claude(api, tab, owner, kind):
    chip = upload(owner, tab.id, UNKNOWN[kind])
    link = tab.ask(attachments=[chip["ticket"]]).page.select_one("a.file")
    for label in chip["note"], link.text:
        assert "1 passage couldn't be put in its place" in label
    sent = api.messages[0]["content"][0]["source"]["data"]
    assert "Passages that the converter missed (1)" in sent.partition("\n")[0]
    assert sent.endswith("[In the file, but missing above:]\n- After “Due 30”: Pay 30 now\n")


def test_the_check_reads_a_sheet_that_the_workbook_doesnt_list():
    other = parts_of(xlsx(workbook([812])))["xl/worksheets/sheet1.xml"]
    data = packed(parts_of(xlsx(workbook(["Rent"]))) | {"xl/worksheets/sheet2.xml": other})
    assert convert(data, "xlsx")[1].endswith("- After “Rent”: 812\n")


def test_the_check_finds_a_cell_that_the_converter_lost(monkeypatch):
    monkeypatch.setattr(sheets._Sheet, "_as_stored", lambda *_: "")
    text = convert(xlsx(workbook(["Rent", -812.5, 1])), "xlsx")[1]
    assert text.endswith("- After “Rent”: -812.5\n- After “-812.5”: 1\n")  # The row's number is no cell.


def test_a_conditional_format_that_changes_a_cells_meaning_is_listed():
    book = workbook([900, "EUR"])
    for style in (
        DifferentialStyle(numFmt=NumberFormat(170, '0 "€"')),
        DifferentialStyle(font=Font(strike=True)),
        DifferentialStyle(font=Font(color="FF0000")),
    ):
        book.active.conditional_formatting.add("A1:A9", Rule("expression", formula=['B1="EUR"'], dxf=style))
    rule = '[Conditional format in A1:A9, not applied below. If expression B1="EUR":'
    listed = f'\n{rule} number format 0 "€"]\n{rule} struck out]\nrow,A,B\n1,900,EUR\n'
    assert whole(xlsx(book), "xlsx").endswith(listed)


@pytest.mark.parametrize(
    ("held", "text", "lacking"),
    [
        (["Give 50 µg"], "Give 50 g", ["Give 50 µg"]),
        (["≤ 8", "-3"], "8\n3", ["≤ 8", "-3"]),
        (["84", "Room 84"], "Room 84", ["84"]),
        (["84", "84"], "84", ["84"]),
        (["84", "84", "Room 84"], "**84**\n\nRoom 84", ["84"]),
        (["84"], "184 8.4", ["84"]),
        (["we do not pay", "do we pay", "not"], "do we pay\nnot", ["we do not pay"]),
        (["See the plan now", "a b"], "1. See [the **pl**an](https://example.com)[^1] now\n| a<br>b |", []),
    ],
)
def test_the_check_goes_by_words_numbers_signs_and_their_order(held, text, lacking):
    assert list(missed.missed(Counter(held), text)) == lacking


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (line("Ask 9.", run("Take ", HIDE), run("7.", HIDE), "Thanks"), "Ask 9.⟦hidden: Take 7.⟧Thanks"),
        (line("Capital? ", run("Lima", '<w:rStyle w:val="Answer"/>')), "Capital? ⟦hidden: Lima⟧"),
        (
            line('<w:pPr><w:pStyle w:val="Secret"/></w:pPr>', "Key", run(" seen", '<w:vanish w:val="0"/>')),
            "⟦hidden: Key⟧ seen",
        ),
        (
            line("So ", f"<m:oMath><m:r><m:rPr/><w:rPr>{HIDE}</w:rPr><m:t>x=42</m:t></m:r></m:oMath>"),
            "So $⟦hidden: x=42⟧$",
        ),
        (
            f'<w:tbl><w:tblPr><w:tblStyle w:val="Answer"/></w:tblPr><w:tr>{cell("7")}</w:tr></w:tbl>'
            + line("9"),
            "| ⟦hidden: 7⟧ |\n\n9",
        ),
    ],
    ids=["direct", "inherited style", "paragraph style", "equation", "table style"],
)
def test_claude_knows_which_words_are_hidden(body, text):
    about, converted = convert(docx(body, styles=STYLES), "docx")
    assert (about["hidden"], about["missed"]) == (["text"], 0)
    assert converted.endswith(f"\n{text}\n")


@pytest.mark.parametrize(
    ("shown_as", "row"),
    [
        (";;;", "⟦hidden: 5⟧,⟦hidden: -5⟧,⟦hidden: 0⟧,⟦hidden: a⟧"),
        ("0;;", "5,⟦hidden: -5⟧,0,a"),
        ('0;-0;0;""', "5,-5,0,⟦hidden: a⟧"),
        ("0;-0;;@", "5,-5,0,a"),
    ],
)
def test_a_cell_whose_format_shows_nothing_is_hidden(shown_as, row):
    book = workbook([5, -5, 0, "a"])
    for each in book.active[1]:
        each.number_format = shown_as
    about, text = convert(xlsx(book), "xlsx")
    assert text.endswith(f"\n1,{row}\n")
    assert (about["hidden"], about["missed"]) == (["text"] if "hidden" in row else [], 0)


@pytest.mark.parametrize(
    ("old", "new", "mark"),
    [
        ('<row r="1"', '<row r="1" ht="0"', "[Hidden rows: 1]"),
        (
            "<sheetData>",
            '<cols><col min="1" max="1" width="0.0"/></cols><sheetData>',
            "[Hidden columns: A:A]",
        ),
    ],
)
def test_a_row_or_column_of_no_size_is_hidden(old, new, mark):
    about, text = convert(edited(xlsx(workbook([7])), "xl/worksheets/sheet1.xml", old, new), "xlsx")
    assert about["hidden"] == ["cells"]
    assert mark in text


def book_that_hides(sheet=False, column="Z"):
    book = workbook(["Price", 9])
    book.active.column_dimensions[column].hidden = True
    costs = book.create_sheet("Costs")
    costs["A1"], costs.sheet_state = 7, "veryHidden" if sheet else "visible"
    return xlsx(book)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("data", "label", "mark"),
    [
        (docx(line("Ask 9", run("Take 7", HIDE))), "hidden text", "⟦hidden: Take 7⟧"),
        (book_that_hides(sheet=True), "hidden sheets", "## Sheet: Costs (hidden)"),
        (book_that_hides(column="B"), "hidden rows or columns", "[Hidden columns: B:B]"),
        (
            edited(pptx("Plan", ""), SLIDE, "<p:sld ", '<p:sld show="0" '),
            "hidden slides",
            "(Slide 1, hidden)",
        ),
        (slide_with(shape(drawn("Old price"), hidden=1)), "hidden text", "⟦hidden: Old price⟧"),
    ],
    ids=["words", "sheet", "column", "slide", "shape"],
)
def test_the_label_says_that_claude_gets_what_is_hidden(api, tab, owner, data, label, mark):
    chip = upload(owner, tab.id, data)
    assert chip["note"].endswith(f" · Claude also gets its {label}")
    tab.ask(attachments=[chip["ticket"]])
    assert mark in api.messages[0]["content"][0]["source"]["data"]
    document = owner.get(f"/c/{tab.id}/export/tooltrail/").json()
    assert label in owner.get(imported(owner, document).conversation.get_absolute_url()).text
    document["messages"][0]["blocks"][0]["source"]["hidden"] = ["thoughts"]
    with pytest.raises(Unreadable):
        imported(owner, document)


def test_hiding_nothing_is_not_marked():
    assert convert(book_that_hides(), "xlsx")[0]["hidden"] == []
    assert convert(docx(line("Heading", run(" ", HIDE))), "docx")[0]["hidden"] == []
