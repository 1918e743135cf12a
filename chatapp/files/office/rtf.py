"""The words of an RTF file that Word merges in, and how they look. The converter reads 10³ there as 103."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import anydoc

from chatapp.files.office import runs

# A control word with its number, an escaped byte, an escaped sign, a brace, or text.
_TOKEN = re.compile(
    rb"\\([a-zA-Z]+)(-?\d{1,10})? ?|\\'([0-9a-fA-F]{2})|\\(.)|([{}])|([^\\{}\r\n]+)", re.DOTALL
)
_TEXT = ""  # In place of a control word.
_CHARACTERS = {
    **dict.fromkeys(("par", "line", "row", "nestrow", "sect", "page", "column", "\n", "\r"), "\n"),
    **dict.fromkeys(("tab", "~", "emspace", "enspace", "qmspace"), " "),
    **{"cell": " | ", "nestcell": " | ", "_": "-", "endash": "–", "emdash": "—", "bullet": "•"},
    **{"lquote": "‘", "rquote": "’", "ldblquote": "“", "rdblquote": "”"},
}
# Groups of text that stand apart from their paragraph, even those that start with \* for "skip me".
_ASIDES = re.compile("(header|footer)[lrf]?|footnote|annotation|shpinst")
_NO_TEXT = re.compile("colortbl|stylesheet|info|sp|shprslt|nonshppict|nonesttables|xe|tc")
_LINK = re.compile(r'\s*HYPERLINK\s+"([^"]+)"')
_PICTURES = ("pict", "shppict")
_SHIFTS = {"super": "superscript", "up": "superscript", "sub": "subscript", "dn": "subscript"}
_CODE_PAGES = {  # By a font's character set. Latin-1 leaves a symbol's code as it is.
    **{0: "cp1252", 2: "latin_1", 77: "mac_roman", 128: "cp932", 129: "cp949", 134: "cp936", 136: "cp950"},
    **{161: "cp1253", 162: "cp1254", 163: "cp1258", 177: "cp1255", 178: "cp1256", 186: "cp1257"},
    **{204: "cp1251", 222: "cp874", 238: "cp1250"},
}


@dataclass
class _Group:
    """What holds until its closing brace."""

    # "code" is a field's. A group is "optional" just after \*.
    kind: Literal["text", "fonts", "code", "optional", "skipped"] = "text"
    font: int | None = None
    look: runs.Look = runs.PLAIN
    is_deleted: bool = False
    is_aside: bool = False
    stand_ins: int = 1  # How many characters follow a Unicode one, for older readers.


def pieces(data: bytes) -> list[tuple[str, runs.Look]]:
    """Raises LookupError for an unknown code page."""
    reader = _Reader()
    for word, value in _tokens(data):
        reader.take(word, value)
    reader.flush()
    return reader.pieces


def _tokens(data: bytes) -> Iterator[tuple[str, bytes]]:
    """A control word and its number, or `_TEXT` and the bytes of text."""
    position = 0
    while token := _TOKEN.search(data, position):
        word, number, byte, sign, brace, text = token.groups(b"")
        position = token.end()
        if word == b"bin":
            position += abs(int(number or 0))
        elif word == b"mmath":
            position = _end_of_group(data, position)
            yield "equation", data[token.start() : position]
        elif sign in (b"\\", b"{", b"}"):
            yield _TEXT, sign
        elif byte:
            yield _TEXT, bytes.fromhex(byte.decode())
        elif text:
            yield _TEXT, text
        else:
            yield (word or sign or brace).decode("latin_1"), number


def _end_of_group(data: bytes, start: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(data, start):
        if token[0] == b"{":
            depth += 1
        elif token[0] == b"}":
            depth -= 1
        if depth < 0:
            return token.start()
    return len(data)


class _Reader:
    def __init__(self) -> None:
        self.pieces: list[tuple[str, runs.Look]] = []
        self._group = _Group()
        self._outer: list[_Group] = []
        self._font_names: dict[int | None, str] = {}
        self._font_encodings: dict[int | None, str] = {}
        self._encoding = "cp1252"
        self._default_font = 0
        self._bytes = bytearray()  # One character's bytes may be in several tokens.
        self._units = ""  # So may the two halves of an emoji.
        self._to_skip = 0
        self._field_code = ""

    def take(self, word: str, value: bytes) -> None:
        if word == _TEXT:
            self._bytes += value[self._to_skip :]
            self._to_skip = max(0, self._to_skip - len(value))
            return
        self._to_skip = 0
        if word != "u" or self._bytes:
            self.flush()
        if word == "{":
            self._outer.append(self._group)
            self._group = replace(self._group, is_aside=False)
        elif word == "}" and self._outer:
            if self._group.is_aside:
                self._add("\n")
            self._group = self._outer.pop()
            if self._field_code and self._group.kind != "code":
                self._end_field_code()
        elif word == "equation":  # "reject" is what keeps it from the library's hosted service.
            self._add(anydoc.to_markdown_bytes(b"{\\rtf1{%b}}" % value, "rtf", ocr="reject").strip())
        elif self._group.kind != "skipped":
            self._start_group(word)
            self._control(word, int(value or 1))

    def flush(self) -> None:
        if not (self._bytes or self._units):
            return
        font = self._default_font if self._group.font is None else self._group.font
        text = self._units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        text += self._bytes.decode(self._font_encodings.get(font, self._encoding), "replace")
        self._bytes = bytearray()
        self._units = ""
        if self._group.kind == "fonts":
            self._font_names.setdefault(font, text.partition(";")[0].strip())
        elif self._group.kind == "code":
            self._field_code += text
        else:
            self._add(runs.drawn(text, self._font_names.get(font, "")))

    def _end_field_code(self) -> None:
        """Word writes a symbol as a field with no result."""
        link = _LINK.match(self._field_code)
        self._add(f"({link[1]}) " if link else runs.symbol_of_field(self._field_code))
        self._field_code = ""

    def _add(self, text: str) -> None:
        if self._group.kind == "text":
            look = self._group.look
            self.pieces.append((text, look._replace(is_struck=look.is_struck or self._group.is_deleted)))

    def _start_group(self, word: str) -> None:
        group = self._group
        if word in _PICTURES:
            group.kind = "text"
            self._add(runs.IMAGE)
            group.kind = "skipped"
        elif _ASIDES.fullmatch(word):
            group.kind = "text"
            group.is_aside = True
            group.look = runs.PLAIN
            self._add("\n")
        elif word == "fldinst":
            group.kind = "code"
        elif group.kind == "optional" or _NO_TEXT.fullmatch(word):
            group.kind = "skipped"
        elif word == "*":
            group.kind = "optional"
        elif word == "fonttbl":
            group.kind = "fonts"

    def _control(self, word: str, number: int) -> None:
        """A switch is on unless its number is 0."""
        group = self._group
        match word:
            case "u":
                self._units += chr(number % 0x10000)
                self._to_skip = group.stand_ins
            case "uc":
                group.stand_ins = max(0, number)
            case "ansicpg" if number == 10000:
                self._encoding = "mac_roman"
            case "ansicpg" if number:
                self._encoding = f"cp{number}"
            case "deff":
                self._default_font = number
            case "fcharset" if number in _CODE_PAGES:
                self._font_encodings[group.font] = _CODE_PAGES[number]
            case "f":
                group.font = number
            case "plain":
                group.font = None
                group.look = runs.PLAIN
                group.is_deleted = False
            case "super" | "sub" | "up" | "dn" if number:
                group.look = group.look._replace(alignment=_SHIFTS[word])
            case "super" | "sub" | "up" | "dn" | "nosupersub":
                group.look = group.look._replace(alignment="")
            case "strike" | "striked":
                group.look = group.look._replace(is_struck=bool(number))
            case "v":
                group.look = group.look._replace(is_hidden=bool(number))
            case "deleted":
                group.is_deleted = bool(number)
            case _ if word in _CHARACTERS:
                self._add(_CHARACTERS[word])
