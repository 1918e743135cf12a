"""Reading the value of a number that was written for people: $1,200.00, 1.200,50 €, (87.50) or 9.5%."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal
from itertools import islice

_SYMBOLS = "".join(each for each in map(chr, range(0x10000)) if unicodedata.category(each) == "Sc")
# Not any three capitals: ABC123 is a code, and sorts as a word.
_NAMES = (
    "AED|ARS|AUD|BRL|CAD|CHF|CNY|CZK|DKK|EUR|GBP|HKD|HUF|IDR|ILS|INR|JPY|KRW|MXN|MYR|NOK|NZD|PHP|PLN|RON|RUB"
    r"|SAR|SEK|SGD|THB|TRY|TWD|UAH|USD|VND|VNĐ|ZAR|đ|zł|Kč|Ft|lei|RM|Rp|Rs\.?|kr\.?|円|元|원|บาท"
)
_CURRENCY = rf"[A-Z]{{0,3}}[{_SYMBOLS}]|{_NAMES}"
_WITHOUT_CENTS = ("₫", "đ", "VND", "VNĐ", "Rp", "IDR")  # So 950.000 ₫ has no fraction.
_SCALES = {"k": 3, "K": 3, "m": 6, "M": 6, "B": 9, "bn": 9, "T": 12}
_AMOUNT = re.compile(
    rf"""
    (?P<sign>[-+−(])?
    (?:(?P<before>{_CURRENCY})\s?(?P<inner_sign>[-+−(])?)?
    (?P<digits>[0-9][0-9.,'’\s]*(?<=[0-9])|[.,][0-9]+)
    (?:\s?(?P<scale>{"|".join(_SCALES)}))?
    (?:\s?(?:%|(?P<after>{_CURRENCY})))?
    \)?%?
    """,
    re.VERBOSE,
)
_DIGITS = {  # By decimal mark. India groups by two: 1,20,000.
    mark: re.compile(rf"(?:[1-9]\d{{0,2}}(?:{group}\d\d)*(?:{group}\d{{3}})+|\d*)(?:[{mark}]\d+)?")
    for mark, group in ((".", r"[,'’\s]"), (",", r"[.'’\s]"))
}
_WHOLE_PRICE = re.compile(rf"\.\d{{3}}\s?(?:{_CURRENCY})|€\s?\d+\.\d{{3}}")  # 1.200 € and €1.200 are 1200.
_LONGEST = 60
_CELLS_ASKED = 1_000


def decimal_mark(column: Iterable[str]) -> str:
    """1.200 can be read two ways. Most of the cells that can be read only one way settle it."""
    votes: Counter[str] = Counter()
    default = "."
    for text in islice((each for each in column if "," in each or "." in each), _CELLS_ASKED):
        marks = [mark for mark in _DIGITS if _read(text, mark) is not None]
        if len(marks) == 1:
            votes[marks[0]] += 1
        elif marks and _WHOLE_PRICE.search(text):
            default = ","
    if votes["."] == votes[","]:
        return default
    return votes.most_common(1)[0][0]


def value_of(text: str, mark: str = ".") -> Decimal | None:
    """None if it is no amount. `mark` is the decimal mark that is tried first."""
    value = _read(text, mark)
    if value is None:
        value = _read(text, "," if mark == "." else ".")
    return value


def _read(text: str, mark: str) -> Decimal | None:
    found = _AMOUNT.fullmatch(text) if len(text) <= _LONGEST else None
    if not found or not _DIGITS[mark].fullmatch(found["digits"]):
        return None
    currency = found["before"] or found["after"]
    whole, _mark, fraction = found["digits"].partition(mark)
    if (found["scale"] and not currency) or (len(fraction) == 3 and currency in _WITHOUT_CENTS):
        return None
    is_negative = (found["sign"] or found["inner_sign"]) in ("-", "−", "(")
    whole = "".join(filter(str.isdigit, whole))
    value = Decimal(f"{whole}.{fraction}e{_SCALES.get(found['scale'], 0)}")
    return value.copy_negate() if is_negative else value
