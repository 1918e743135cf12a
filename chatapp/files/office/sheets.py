"""A workbook as text: each sheet as CSV, with its notes.

Converters to Markdown give what a cell displays, so 0.3 can become 0, and a red -5 can become 5.
This gives what it holds. It reads the cells' XML itself, since openpyxl's worksheets fill in every empty
cell up to the last one, and give either a formula or its value.
"""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from functools import cache
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, fromstring, iterparse

from openpyxl.formula.translate import Translator
from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.utils import get_column_letter
from openpyxl.utils.cell import coordinate_to_tuple
from openpyxl.utils.datetime import from_excel, from_ISO8601
from openpyxl.utils.escape import unescape
from openpyxl.xml.constants import SHEET_MAIN_NS

from chatapp.files.office import runs, slides
from chatapp.files.office.package import Converted, Package, attribute, like, tag_of
from chatapp.files.office.passages import words

_LEGEND = (
    "[Each sheet is CSV, with its row numbers and column letters. Empty rows and columns are skipped. "
    "Numbers are as stored, not as rounded for display. A formula gives its saved value, or itself if it "
    "has none. Colours are left out.]"
)
_ROW_TAG = f"{{{SHEET_MAIN_NS}}}row"
_CELL_TAG = f"{{{SHEET_MAIN_NS}}}c"
_VALUE_TAG = f"{{{SHEET_MAIN_NS}}}v"
_FORMULA_TAG = f"{{{SHEET_MAIN_NS}}}f"
_INLINE_STRING_TAG = f"{{{SHEET_MAIN_NS}}}is"
# Built-in formats that openpyxl takes for numbers.
_EAST_ASIAN_DATES = dict.fromkeys([*range(27, 37), *range(50, 59)], "yyyy-mm-dd")
_STYLES = "xl/styles.xml"
_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*]')
_YES = ("1", "true")
_STRINGS = re.compile(r"xl/sharedStrings\d*\.xml", re.IGNORECASE)
_SHEETS = re.compile(r"xl/\w*sheets/[^/]+\.xml")
_BESIDE_CELLS = re.compile(r"xl/.*(comment|drawing|charts/).*\.xml", re.IGNORECASE)
_MARGIN = re.compile(r"(?:odd|even|first)(Header|Footer)")
_MARGIN_CODES = re.compile(r'&(&)|&(?:"[^"]*"|K\w\w[\w+-]\w{3}|\d+|[A-Z])')  # Fonts, places, the page number.


_Runs = list[tuple[str, runs.Look | None]]  # One with no look of its own has its cell's.


class _Style(NamedTuple):
    shown_as: str = ""  # The number format.
    look: runs.Look = runs.PLAIN


class _Cell(NamedTuple):
    xml: Element
    column: int
    value: Any  # `_Runs` for text that was typed.
    shown_as: str
    look: runs.Look


def convert(package: Package) -> tuple[Converted, list[str], list[str]]:
    """For the check, also what its cells hold, and each cell and note as it was written out."""
    reader = ExcelReader(io.BytesIO(package.packed()), keep_links=False)
    reader.read_manifest()
    reader.read_workbook()
    for name in filter(_BESIDE_CELLS.fullmatch, package.names):
        _rewrite_runs(package.tree(name))
    style_sheet = Element("none")
    if _STYLES in package.names:
        style_sheet = fromstring(package.read(_STYLES))
    converted = Converted()
    styles = _styles(style_sheet)
    strings: list[_Runs] = []
    for name in filter(_STRINGS.fullmatch, package.names):
        strings += map(_runs_in, package.each(name, "si"))
    conditional = {str(n): _effect_of(each) for n, each in enumerate(style_sheet.iterfind("{*}dxfs/{*}dxf"))}
    written: list[str] = []
    sheets = []
    held = _Held(strings, styles)
    unlisted = dict.fromkeys(filter(_SHEETS.fullmatch, package.names))
    for sheet, part in reader.parser.find_sheets():
        cells = _Sheet(reader, strings, styles, held, conditional)
        unlisted.pop(part.target, None)
        notes = list(_notes(package, part.target))
        text = "\n".join([*cells.lines(part.target, package.targets(part.target)), *notes])
        written += cells.texts + notes
        is_hidden = sheet.state not in (None, "visible")
        title = f"## Sheet: {sheet.name}"
        if is_hidden:
            title += " (hidden)"
        sheets.append((title, text))
        if is_hidden and (text or package.links(part.target)):  # A sheet may hold only a chart.
            converted.hidden.add("sheets")
        if cells.has_hidden:
            converted.hidden.add("cells")
    if not sheets:
        raise ValueError("The workbook lists no sheet")
    if any(text for _title, text in sheets):
        converted.text = "\n\n".join(
            [_LEGEND, *(f"{title}\n{text or '[No cells]'}" for title, text in sheets)]
        )
    for name in unlisted:
        for row in package.each(name, "row"):
            held.add(row)
    return converted, held.passages, written


def _rewrite_runs(root: Element) -> None:
    """Of text boxes, charts and notes."""
    slides.rewrite_runs(root)
    for note in root.iterfind(".//{*}comment/{*}text"):
        note[:] = [like(note, "t", _shown(_runs_in(note), runs.PLAIN))]


def _runs_in(string: Element) -> _Runs:
    found: _Runs = []
    for child in string:
        if tag_of(child) == "t":
            found.append((_plain(child.text), None))
        elif tag_of(child) == "r":
            font = child.find("{*}rPr")
            found.append((_plain(child.findtext("{*}t")), None if font is None else _look_of(font)))
        elif tag_of(child) != "rPh":  # That is what was typed to get a Japanese word.
            found += _runs_in(child)
    return found


def _look_of(font: Element) -> runs.Look:
    values = {tag_of(each): each.get("val", "1") for each in font}
    name = values.get("name") or values.get("rFont")
    return runs.look(name, values.get("vertAlign"), values.get("strike") in _YES)


def _shown(string: _Runs, of_cell: runs.Look) -> str:
    if len(string) == 1 and (string[0][1] or of_cell) == runs.PLAIN:
        return string[0][0]
    looks = [(text, look or of_cell) for text, look in string]
    return "".join(runs.marked([(runs.drawn(text, look.font), look) for text, look in looks]))


class _Held:
    """What cells hold, read apart from `_Sheet` to check it. Not numbers whose digits change when written."""

    def __init__(self, strings: list[_Runs], styles: dict[int, _Style]) -> None:
        self.passages: list[str] = []
        self._strings = strings
        self._looks = {str(number): style.look for number, style in styles.items()}
        self._changed = {str(number) for number, style in styles.items() if _changes_digits(style.shown_as)}

    def add(self, row: Element) -> None:
        for cell in row:
            if text := self._in_cell(cell).strip():
                self.passages.append(text)

    def _in_cell(self, cell: Element) -> str:
        kind = cell.get("t", "n")
        style = cell.get("s", "0")
        value = cell.findtext(cell.tag[:-1] + "v")
        look = self._looks.get(style, runs.PLAIN)
        if kind == "inlineStr":
            return "".join(_shown(_runs_in(each), look) for each in cell if tag_of(each) == "is")
        if kind == "s" and value:
            return _shown(self._strings[int(value)], look)
        if kind == "str" and value:
            return _shown([(_plain(value), None)], look)
        if kind == "n" and value and float(value) and style not in self._changed:
            return str(int(value)) if value.isdecimal() else f"{float(value):.15g}"
        return ""


def _changes_digits(shown_as: str) -> bool:
    is_padded = len(shown_as) > 1 and not shown_as.strip("0")
    return is_padded or _is_date(shown_as) or _is_percentage(shown_as)


def _styles(styles: Element) -> dict[int, _Style]:
    """By the number of a cell's style. openpyxl's own reader refuses a file for one odd font or fill."""
    codes = BUILTIN_FORMATS | _EAST_ASIAN_DATES
    for each in styles.iterfind("{*}numFmts/{*}numFmt"):
        codes[int(each.attrib["numFmtId"])] = each.get("formatCode", "")
    looks = dict(enumerate(map(_look_of, styles.iterfind("{*}fonts/{*}font"))))
    found = {}
    for number, each in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
        shown_as = codes.get(int(each.get("numFmtId", 0)), "")
        found[number] = _Style(shown_as, looks.get(int(each.get("fontId", 0)), runs.PLAIN))
    return found


def _effect_of(style: Element) -> str:
    """Empty for one that only colours."""
    effects = ["struck out" for font in style.iterfind("{*}font") if _look_of(font).is_struck]
    if shown_as := attribute(style.find("{*}numFmt"), "formatCode"):
        effects.append(f"number format {shown_as}")
    return ", ".join(effects)


class _Sheet:
    def __init__(
        self,
        reader: Any,
        strings: list[_Runs],
        styles: dict[int, _Style],
        held: _Held,
        conditional: dict[str, str],
    ) -> None:
        self._archive = reader.archive
        self._epoch = reader.wb.epoch
        self._strings = strings
        self._styles = defaultdict(_Style, styles)
        self._held = held
        # A program that can't calculate saves 0 for each formula, and asks Excel to calculate on opening.
        settings = fromstring(self._archive.read(reader.parser.workbook_part_name)).find("{*}calcPr")
        self._is_uncalculated = settings is not None and settings.get("fullCalcOnLoad") in _YES
        self._conditional = conditional
        self.has_hidden = False
        self.texts: list[str] = []  # Of its cells.
        self._row_number = 0
        self._shared_formulas: dict[str, tuple[str, str]] = {}  # Each one's text, and the cell that has it.
        self._units: dict[str, set[int]] = defaultdict(set)  # Formats that say more, and their columns.

    def lines(self, path: str, targets: dict[str, str]) -> Iterator[str]:
        rows: list[tuple[int, dict[int, str]]] = []
        ranges: dict[str, list[str]] = defaultdict(list)
        hidden_columns: list[range] = []
        margins = []
        conditions: list[str] = []
        for _event, element in iterparse(self._archive.open(path)):
            if element.tag in (_CELL_TAG, _VALUE_TAG):  # They are read with their row.
                continue
            if element.tag.endswith("}row"):  # In any namespace, so that the check sees what is not read.
                self._held.add(element)
            if element.tag == _ROW_TAG:
                cells = self._row(element)
                if cells:
                    rows.append((self._row_number, cells))
                    self.texts += cells.values()
                    if _is_hidden(element, "ht"):
                        ranges["Hidden rows"].append(str(self._row_number))
                element.clear()
            elif element.tag.endswith("}mergeCell"):
                ranges["Merged cells"].append(element.get("ref", ""))
            elif element.tag.endswith("}conditionalFormatting"):
                conditions += self._conditions(element)
            elif element.tag.endswith("}hyperlink") and attribute(element, "id") in targets:
                address = targets[attribute(element, "id") or ""]
                ranges["Links"].append(f"{element.get('ref')} {address}")
            elif element.tag.endswith("}col") and _is_hidden(element, "width"):
                first = int(element.get("min", 1))
                last = int(element.get("max", 1))
                ranges["Hidden columns"].append(f"{get_column_letter(first)}:{get_column_letter(last)}")
                hidden_columns.append(range(first, last + 1))
            elif margin := _MARGIN.fullmatch(tag_of(element)):
                shown = _MARGIN_CODES.sub(lambda code: code[1] or " ", element.text or "")
                if shown.strip():
                    margins.append(f"Page {margin[1].lower()}: {' '.join(shown.split())}")
        yield from margins
        if not rows:
            return
        filled = {column for _number, cells in rows for column in cells}
        self.has_hidden = "Hidden rows" in ranges or any(map(filled.intersection, hidden_columns))
        for shown_as, columns in self._units.items():
            yield f"[Number format in {', '.join(map(get_column_letter, sorted(columns)))}: {shown_as}]"
        yield from conditions
        yield _as_csv(rows)
        yield from (f"[{name}: {', '.join(found)}]" for name, found in ranges.items())

    def _conditions(self, formatting: Element) -> Iterator[str]:
        """A rule can change a currency or strike a row out. Only a spreadsheet can tell where it holds."""
        cells = formatting.get("sqref") or formatting.findtext("{*}sqref")
        for rule in formatting.iterfind("{*}cfRule"):
            effect = self._conditional.get(rule.get("dxfId", ""), "")
            own = rule.find("{*}dxf")
            if own is not None:
                effect = _effect_of(own)
            formulas = [each.text for each in rule if tag_of(each) in ("formula", "f")]
            test = " ".join(filter(None, [rule.get("type"), rule.get("operator"), *formulas]))
            if effect:
                yield f"[Conditional format in {cells}, not applied below. If {test}: {effect}]"

    def _row(self, row: Element) -> dict[int, str]:
        """Its texts by column. A row or a cell that doesn't give its place follows the one before."""
        self._row_number = int(float(row.get("r", self._row_number + 1)))
        texts = {}
        column = 0
        for xml in row:
            if place := xml.get("r"):
                column = coordinate_to_tuple(place)[1]
            else:
                column += 1
            shown_as, look = self._styles[int(xml.get("s") or 0)]
            cell = _Cell(xml, column, self._value(xml, shown_as), shown_as, look)
            text = self._as_drawn(cell)
            if ";" in shown_as and _shows_nothing(shown_as, cell.value):
                text = _shown([(text, None)], runs.Look(is_hidden=True))
            if text:
                texts[column] = text
        return texts

    def _value(self, xml: Element, shown_as: str) -> Any:
        kind = xml.get("t", "n")
        if kind == "inlineStr":
            string = xml.find(_INLINE_STRING_TAG)
            return None if string is None else _runs_in(string)
        saved = xml.findtext(_VALUE_TAG)
        if not saved:
            return None
        match kind:
            case "n":
                return self._number_or_date(saved, shown_as)
            case "s":
                return self._strings[int(saved)]
            case "b":
                return bool(int(saved))
            case "d":
                return from_ISO8601(saved)
        return saved  # A formula's text, or an error such as #DIV/0!.

    def _number_or_date(self, saved: str, shown_as: str) -> Any:
        number = int(saved) if saved.lstrip("+-").isdecimal() else float(saved)
        if not _is_date(shown_as):
            return number
        try:
            return from_excel(number, self._epoch, timedelta=is_timedelta_format(shown_as))
        except (OverflowError, ValueError):  # It is too large for a date.
            return saved

    def _as_drawn(self, cell: _Cell) -> str:
        """Only text is read as its font draws it. A number or a formula stays as it is stored."""
        if isinstance(cell.value, list):
            return _shown(cell.value, cell.look)
        text = self._unsaved_formula(cell) or self._as_stored(cell)
        if cell.xml.get("t") == "str" and text == _plain(cell.value):
            return _shown([(text, None)], cell.look)
        if cell.look.is_struck:
            return _shown([(text, None)], runs.Look(is_struck=True))
        return text

    def _unsaved_formula(self, cell: _Cell) -> str:
        """The cell's formula, if the file holds no value for it."""
        formula = cell.xml.find(_FORMULA_TAG)
        if formula is None:
            return ""
        text = f"={formula.text or ''}"
        place = f"{get_column_letter(cell.column)}{self._row_number}"
        is_shared = formula.get("t") == "shared"
        if is_shared:  # Only the first of its cells has the text.
            text, first_place = self._shared_formulas.setdefault(formula.get("si", ""), (text, place))
        saved = cell.xml.findtext(_VALUE_TAG)
        is_missing = not saved and cell.xml.get("t") != "str"
        is_placeholder = self._is_uncalculated and saved == "0"
        if not (is_missing or is_placeholder):
            return ""
        if is_shared:
            return str(Translator(text, first_place).translate_formula(place))
        return text

    def _as_stored(self, cell: _Cell) -> str:
        value = cell.value
        shown_as = cell.shown_as
        if type(value) not in (int, float):
            return _plain(value)
        if _is_percentage(shown_as):
            return f"{value * 100:.15g}%"
        if _has_unit(shown_as):
            self._units[shown_as].add(cell.column)
        if isinstance(value, int):
            is_padded = not shown_as.strip("0")  # A postcode keeps its leading zeros.
            return str(value).zfill(len(shown_as)) if is_padded else str(value)
        return f"{value:.15g}"  # Excel's own precision.


def _is_hidden(row_or_column: Element, size: str) -> bool:
    return row_or_column.get("hidden") in _YES or float(row_or_column.get(size) or 1) == 0


def _shows_nothing(shown_as: str, value: object) -> bool:
    """A format has sections for positive numbers, negative ones, zero and text. A blank zero is no secret."""
    blank = [not section.strip('" ') for section in shown_as.split(";")]
    if isinstance(value, str | list):
        return blank[3:] == [True]
    if isinstance(value, int | float) and value < 0:
        return blank[1]
    return blank[0]


@cache
def _is_date(shown_as: str) -> bool:
    return bool(is_date_format(shown_as))


@cache
def _is_percentage(shown_as: str) -> bool:
    return "%" in _LITERALS.sub("", shown_as)


@cache
def _has_unit(shown_as: str) -> bool:
    return shown_as != "General" and bool(shown_as.strip("0#,.@"))


def _plain(value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case datetime() if value.time() == time():
            return value.date().isoformat()
        case timedelta():
            minutes, rest = divmod(abs(value), timedelta(minutes=1))
            seconds = f"{rest.total_seconds():06.3f}".removesuffix(".000")
            sign = "-" if value < timedelta() else ""
            return f"{sign}{minutes // 60}:{minutes % 60:02}:{seconds}"
        case str() if "_x" in value:  # Excel writes some characters as _x000D_, and an emoji as two of those.
            return str(unescape(value)).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return str(value)


def _as_csv(rows: list[tuple[int, dict[int, str]]]) -> str:
    columns = sorted({column for _number, cells in rows for column in cells})
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["row", *map(get_column_letter, columns)])
    writer.writerows([number, *(cells.get(column, "") for column in columns)] for number, cells in rows)
    return text.getvalue().removesuffix("\n")


def _notes(package: Package, sheet: str) -> Iterator[str]:
    """The sheet's notes, comments and text boxes."""
    for name in dict.fromkeys(package.links(sheet).values()):
        if not name.endswith(".xml") or not re.search("comment|drawing", name, re.IGNORECASE):
            continue
        root = package.tree(name)
        for note in root.iterfind(".//{*}comment"):
            yield f"Note on {note.get('ref')}: {_plain(words(note))}"
        for comment in root.iterfind("{*}threadedComment"):
            yield f"Comment on {comment.get('ref')}: {words(comment)}"
        for text in filter(None, map(words, root.iterfind(".//{*}txBody"))):
            yield f"Text box: {text}"
