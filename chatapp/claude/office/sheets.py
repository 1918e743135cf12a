"""A workbook as text: each sheet as CSV, with its notes.

Converters to Markdown give what a cell displays, so 0.3 can become 0, and a red -5 can become 5.
This gives what it holds. It uses openpyxl's parser without its worksheets, which fill in every empty
cell up to the last one, and give either a formula or its value.
"""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from functools import cache
from typing import Any
from xml.etree.ElementTree import Element, fromstring, iterparse

from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.utils import get_column_letter
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import FORMULA_TAG, ROW_TAG, WorkSheetParser

from chatapp.claude.office import runs, slides
from chatapp.claude.office.package import Package, attribute, tag_of
from chatapp.claude.office.passages import passages, words
from chatapp.claude.office.result import Converted

_LEGEND = (
    "[Each sheet is CSV, with its row numbers and column letters. Empty rows and columns are skipped. "
    "Numbers are as stored, not as rounded for display. A formula gives its saved value, or itself if it "
    "has none. Colours are left out.]"
)
# Built-in formats that openpyxl takes for numbers.
_EAST_ASIAN_DATES = dict.fromkeys([*range(27, 37), *range(50, 59)], "yyyy-mm-dd")
_STYLES = "xl/styles.xml"
_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*]')
_YES = ("1", "true")
_STRINGS = re.compile(r"xl/sharedStrings\d*\.xml", re.IGNORECASE)
_SHEETS = re.compile(r"xl/\w*sheets/[^/]+\.xml")
_FORMATTED_RUN = re.compile(
    rb'vertAlign val="su|baseline="-?[1-9]|(val|typeface)="(Symbol|Wingdings|Webdings)'
)
_MARGIN = re.compile(r"(?:odd|even|first)(Header|Footer)")
_MARGIN_CODES = re.compile(r'&(&)|&(?:"[^"]*"|K\w\w[\w+-]\w{3}|\d+|[A-Z])')  # Fonts, places, the page number.


def convert(package: Package) -> Converted:
    for name in package.names:
        if name.startswith("xl/") and name.endswith(".xml") and _FORMATTED_RUN.search(package.read(name)):
            _rewrite_runs(package.tree(name))
    reader = ExcelReader(io.BytesIO(package.packed()), keep_links=False)
    reader.read_manifest()
    reader.read_strings()
    reader.read_workbook()
    converted, formats = Converted(), _number_formats(package)
    sheets = []
    for sheet, part in reader.parser.find_sheets():
        cells = _Sheet(reader, formats)
        text = "\n".join(
            [*cells.lines(part.target, package.targets(part.target)), *_notes(package, part.target)]
        )
        is_hidden = sheet.state not in (None, "visible")
        sheets.append((f"## Sheet: {sheet.name}{' (hidden)' if is_hidden else ''}", text))
        if is_hidden and (text or package.links(part.target)):  # A chart's words come later.
            converted.hidden.add("sheets")
        if cells.has_hidden:
            converted.hidden.add("cells")
    if not sheets:
        raise ValueError("The workbook lists no sheet")
    if any(text for _title, text in sheets):
        converted.text = "\n\n".join(
            [_LEGEND, *(f"{title}\n{text or '[No cells]'}" for title, text in sheets)]
        )
    return converted


def _rewrite_runs(root: Element) -> None:
    """A part of a cell can be raised, or in a font of symbols."""
    slides.rewrite_runs(root)
    for run in root.iterfind(".//{*}r"):
        for text in run.iterfind("{*}t"):
            shown = runs.drawn(text.text or "", attribute(run.find("{*}rPr/{*}rFont"), "val") or "")
            text.text = runs.shifted(shown, attribute(run.find("{*}rPr/{*}vertAlign"), "val"))


def held_in_cells(package: Package) -> Iterator[str]:
    """For the check, so without openpyxl. Not the numbers whose digits change when they are written out."""
    strings = []
    for name in filter(_STRINGS.fullmatch, package.names):
        strings += ["".join(_strings_in(each)) for each in package.each(name, "si")]
    formats = _number_formats(package)
    changed = {str(style) for style, code in formats.items() if _changes_digits(code)}
    for name in filter(_SHEETS.fullmatch, package.names):
        for row in package.each(name, "row"):
            for cell in row:
                kind, value = cell.get("t", "n"), cell.findtext(cell.tag[:-1] + "v")
                if kind == "inlineStr":
                    yield "".join(_strings_in(cell))
                elif kind == "s" and value:
                    yield strings[int(value)]
                elif kind == "str" and value:
                    yield _plain(value)
                elif kind == "n" and value and float(value) and cell.get("s", "0") not in changed:
                    yield str(int(value)) if value.isdecimal() else f"{float(value):.15g}"


def _changes_digits(shown_as: str) -> bool:
    is_padded = len(shown_as) > 1 and not shown_as.strip("0")
    return is_padded or is_date_format(shown_as) or _is_percentage(shown_as)


def _strings_in(element: Element) -> Iterator[str]:
    return map(_plain, passages(element))


def _number_formats(package: Package) -> dict[int, str]:
    """By the number of a cell's style. openpyxl's own reader refuses a file for one odd font or fill."""
    if _STYLES not in package.names:
        return {}
    styles, codes = fromstring(package.read(_STYLES)), BUILTIN_FORMATS | _EAST_ASIAN_DATES
    for each in styles.iterfind("{*}numFmts/{*}numFmt"):
        codes[int(each.attrib["numFmtId"])] = each.get("formatCode", "")
    used = (int(each.get("numFmtId", 0)) for each in styles.iterfind("{*}cellXfs/{*}xf"))
    return {style: codes.get(number, "") for style, number in enumerate(used)}


class _Sheet:
    def __init__(self, reader: Any, formats: dict[int, str]) -> None:
        self._archive, self._formats = reader.archive, formats
        dates = {style for style, code in formats.items() if is_date_format(code)}
        durations = {style for style in dates if is_timedelta_format(formats[style])}
        self._parser = WorkSheetParser(None, reader.shared_strings, True, reader.wb.epoch, dates, durations)
        # A program that can't calculate saves 0 for each formula, and asks Excel to calculate on opening.
        settings = fromstring(self._archive.read(reader.parser.workbook_part_name)).find("{*}calcPr")
        self._is_uncalculated = settings is not None and settings.get("fullCalcOnLoad") in _YES
        self.has_hidden = False
        self._shared: dict[str, Element] = {}
        self._units: dict[str, set[int]] = defaultdict(set)  # Formats that say more, and their columns.

    def lines(self, path: str, targets: dict[str, str]) -> Iterator[str]:
        rows: list[tuple[int, dict[int, str]]] = []
        ranges: dict[str, list[str]] = defaultdict(list)
        hidden_columns: list[range] = []
        margins = []
        for _event, element in iterparse(self._archive.open(path)):
            if element.tag == ROW_TAG:
                number, cells = self._row(element)
                if cells:
                    rows.append((number, cells))
                    if element.get("hidden") in _YES:
                        ranges["Hidden rows"].append(str(number))
                element.clear()
            elif element.tag.endswith("}mergeCell"):
                ranges["Merged cells"].append(element.get("ref", ""))
            elif element.tag.endswith("}hyperlink") and attribute(element, "id") in targets:
                address = targets[attribute(element, "id") or ""]
                ranges["Links"].append(f"{element.get('ref')} {address}")
            elif element.tag.endswith("}col") and element.get("hidden") in _YES:
                first, last = int(element.get("min", 1)), int(element.get("max", 1))
                ranges["Hidden columns"].append(f"{get_column_letter(first)}:{get_column_letter(last)}")
                hidden_columns.append(range(first, last + 1))
            elif element.tag.endswith(("Header", "Footer")) and (
                margin := _MARGIN.fullmatch(tag_of(element))
            ):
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
        yield _as_csv(rows)
        yield from (f"[{name}: {', '.join(found)}]" for name, found in ranges.items())

    def _row(self, element: Element) -> tuple[int, dict[int, str]]:
        number, cells = self._parser.parse_row(element)
        texts = {cell["column"]: self._cell(cell, xml) for cell, xml in zip(cells, element, strict=True)}
        return number, {column: text for column, text in texts.items() if text}

    def _cell(self, cell: dict[str, Any], xml: Element) -> str:
        value = cell["value"]
        if (formula := xml.find(FORMULA_TAG)) is not None:
            first = self._shared.setdefault(formula.attrib["si"], xml) if "si" in formula.attrib else xml
            saved = xml.findtext("{*}v")
            if (not saved and xml.get("t") != "str") or (self._is_uncalculated and saved == "0"):
                self._parser.parse_formula(first)  # The parser derives a shared formula from its first cell.
                written = self._parser.parse_formula(xml)
                return str(getattr(written, "text", written))
        # A number that is too large for its date format.
        if cell["data_type"] == "e" and xml.get("t") != "e":
            return xml.findtext("{*}v", "")
        if type(value) not in (int, float):
            return _plain(value)
        shown_as = self._formats.get(cell["style_id"], "")
        if _is_percentage(shown_as):
            return f"{value * 100:.15g}%"
        if _has_unit(shown_as):
            self._units[shown_as].add(cell["column"])
        if isinstance(value, int):  # A postcode keeps its leading zeros.
            return str(value).zfill(0 if shown_as.strip("0") else len(shown_as))
        return f"{value:.15g}"  # Excel's own precision.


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
            return f"{'-' * (value < timedelta())}{minutes // 60}:{minutes % 60:02}:{seconds}"
        case str() if "_x" in value:  # Excel writes some characters as _x000D_, and an emoji as two of those.
            return str(unescape(value)).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return str(value)


def _as_csv(rows: list[tuple[int, dict[int, str]]]) -> str:
    columns = sorted({column for _number, cells in rows for column in cells})
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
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
