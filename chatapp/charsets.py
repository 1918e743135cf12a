"""Bytes to text, as a browser does it: Firefox's detector, and the web's names for encodings."""

import locale
import re
import unicodedata
from itertools import islice

import webencodings
from chardetng_py import EncodingDetector

# Python's name for each encoding, which is what is stored, and the web's, which people know it by.
NAMES = {
    "utf_8": "UTF-8",
    **{f"cp{number}": f"Windows-{number}" for number in (1252, 1250, 1251, *range(1253, 1259), 874)},
    "cp932": "Shift_JIS",
    "euc_jp": "EUC-JP",
    "gb18030": "GB18030",
    "big5hkscs": "Big5",
    "cp949": "EUC-KR",
    "mac_roman": "Macintosh",
    "mac_cyrillic": "x-mac-cyrillic",
    "koi8_r": "KOI8-R",
    "koi8_u": "KOI8-U",
    "cp866": "IBM866",
    **{f"iso8859_{number}": f"ISO-8859-{number}" for number in (*range(2, 9), 10, *range(13, 17))},
}
CHOICES = tuple(NAMES)  # The others announce themselves, or read as one of these does.
NAMES |= {"gbk": "GBK", "iso2022_jp": "ISO-2022-JP", "utf_16_le": "UTF-16", "utf_16_be": "UTF-16BE"}
NAMES |= {"utf_16": "UTF-16", "utf_32": "UTF-32"}  # Only in files that earlier versions stored.

_PIECE = 16_384
_BYTE_ORDER_MARKS = (b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")
_ASCII = bytes(range(128))
# No encoding here has a space or such punctuation inside a character.
_WORD = re.compile(rb"[^\0- \"',;:<>=()]+")
_WORDS_WEIGHED = 20_000
_WORDS_SHOWN = 4
_LONGEST_WORD = 24


def encoding_of(data: bytes, named: str = "", language: str = "") -> str:
    """A byte order mark decides, then the `named` encoding, and then the detector, to which `language` is
    a hint. Raises LookupError for a name that browsers don't know."""
    _start, encoding = webencodings.decode(data[:3], named or _detected(data, language))
    name: str = encoding.codec_info.name.replace("-", "_")
    if name not in NAMES:
        raise LookupError(named)
    return name


def _detected(data: bytes, language: str) -> str:
    detector = EncodingDetector()
    for start in range(0, len(data), _PIECE):  # It holds the interpreter lock while it reads.
        detector.feed(data[start : start + _PIECE], last=False)
    # Told that the data has ended, it rules out the encoding of a file that was cut inside a character.
    # But where only the last bytes are beyond ASCII, as in "José", nothing speaks for such a cut.
    if data[:-3].isascii():
        detector.feed(b"", last=True)
    label: str = detector.guess(tld=_country(language), allow_utf8=True)
    return label.replace("cp874", "windows-874")  # The one name that it gives as Python's.


def _country(language: str) -> bytes | None:
    """Where the first language of an Accept-Language header is at home: jp for "ja", gb for "en-GB"."""
    tag = re.split("[,;]", language)[0].strip().replace("-", "_")
    for each in (tag, tag.partition("_")[0]):
        found = re.match("[a-zA-Z]+_(?:[a-zA-Z]{4}_)?([a-zA-Z]{2})(?![a-zA-Z])", locale.normalize(each))
        if found:
            return found[1].lower().encode()
    return None


def decoded(data: bytes, encoding: str | None) -> str:
    """A stored text file's content. Stored requests are rebuilt with this, so its answers must not change."""
    if encoding is None:
        return data.decode(errors="replace")
    content = data.decode(encoding, errors="replace").removeprefix("\ufeff")
    # Windows-1258 writes a tone mark as a character of its own, and keyboards and databases don't.
    if encoding == "cp1258":
        return unicodedata.normalize("NFC", content)
    return content


def doubtful_words(data: bytes, encoding: str) -> bytes:
    """A few words by which a person can tell whether the encoding is right: those with the most different
    bytes beyond ASCII. Empty if every encoding would read the file alike."""
    if data.isascii() or data.startswith(_BYTE_ORDER_MARKS) or encoding.startswith("utf_16"):
        return b""
    found = (match[0] for match in _WORD.finditer(data) if not match[0].isascii())
    words = list(dict.fromkeys(_start_of(word, encoding) for word in islice(found, _WORDS_WEIGHED)))
    chosen: list[bytes] = []
    while len(chosen) < _WORDS_SHOWN:
        shown = _ASCII + b"".join(chosen)
        news = {word: len(set(word.translate(None, shown))) for word in words}
        best = max(news, key=news.__getitem__)
        if not news[best]:
            break
        chosen.append(best)
    return b" ".join(sorted(chosen, key=words.index))


def _start_of(word: bytes, encoding: str) -> bytes:
    """Of a long word, the part around its first doubtful byte, with no character cut in two."""
    if len(word) <= _LONGEST_WORD:
        return word
    start = max(0, len(word) - len(word.lstrip(_ASCII)) - _LONGEST_WORD // 3)
    cuts = [word[start : start + _LONGEST_WORD - less] for less in range(4)]
    return next((cut for cut in cuts if not decoded(cut, encoding).endswith("\ufffd")), cuts[0])
