"""Full-text search. Text is folded here, so that both databases' indexes see the same plain words."""

import json
import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from django.db import connection, models
from django.db.models import Func, Q, Value
from django.db.models.expressions import RawSQL
from django.db.models.functions import Concat

from chatapp.models.conversations import Conversation, Message
from chatapp.models.tool_calls import ToolCall
from tools.text import clean

MOST_TERMS = 12
# PostgreSQL refuses a tsvector over 1 MB, so an entry of more bytes than this is read in place of its index.
LONGEST_IN_TSVECTOR = 250_000
_INDEXED_OR_TOO_LONG = f"""
    SELECT id FROM chatapp_searchentry
    WHERE octet_length(words) <= {LONGEST_IN_TSVECTOR}
        AND to_tsvector('simple', words) @@ to_tsquery('simple', %s)
    UNION ALL SELECT id FROM chatapp_searchentry WHERE octet_length(words) > {LONGEST_IN_TSVECTOR}
"""

# These letters carry their mark in their shape, so Unicode doesn't decompose them.
_STROKED = {"đ": "d", "ð": "d", "ø": "o", "ł": "l", "ı": "i", "æ": "ae", "œ": "oe"}
# Thai and Lao letters that decomposing splits. They are put together again, as they are typed.
_REJOINED = {unicodedata.normalize("NFKD", letter): letter for letter in "\u0e33\u0eb3\u0edc\u0edd"}
_MARKS = re.compile("[\u0300-\u036f]")
_IDEOGRAPHS = (
    "\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"  # Chinese and Japanese: each counts as a word.
)
# Thai, Lao, Burmese, Khmer, Tai, Balinese and Javanese have letters, but no spaces between words. A run of
# them counts as one word, in which a term may stand anywhere.
_UNSPACED = (
    "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ece\u0edc-\u0edf\u1000-\u103f\u1050-\u108f\u1780-\u17d3"
    "\u1950-\u19c9\u1a20-\u1a7f\u1b00-\u1b4c\ua980-\ua9c0"
)
_UNSEEN = "[\u200b-\u200d\u2060]"  # Hints for line breaks, which nobody types in a search.
_UNSEEN_IN_A_RUN = re.compile(f"{_UNSEEN}(?<=[{_UNSPACED}].){_UNSEEN}*")
RUN = re.compile(f"[{_UNSPACED}]+")
_WORD = re.compile(rf"[{_IDEOGRAPHS}]|{RUN.pattern}|(?:[^\W_{_IDEOGRAPHS}{_UNSPACED}]+|[\u0300-\u036f]+)+")
_ESCAPE = re.compile(r'\\(?:u[0-9a-fA-F]{4}|["\\/bfnrt])')
_SIGNS_TO_SPACES = bytes(code if code > 127 or chr(code).isalnum() else ord(" ") for code in range(256))
_END_OF_PIECE = re.compile(r"[\s,]")


def fold(text: str) -> list[str]:
    return [
        word if len(word) <= 100 or RUN.match(word) else word[:100] for word in _WORD.findall(_plain(text))
    ]


def _plain(text: str) -> str:
    if text.isascii():
        return text.lower()
    text = _MARKS.sub("", unicodedata.normalize("NFKD", text).casefold())
    for old, new in (_STROKED | _REJOINED).items():
        text = text.replace(old, new)
    return unicodedata.normalize("NFC", _UNSEEN_IN_A_RUN.sub("", text))


def _pieces(text: str) -> Iterator[tuple[int, str]]:
    """Each with its start. Other threads can't run during a regex, so it mustn't get megabytes at once."""
    start = 0
    while start < len(text):
        gap = _END_OF_PIECE.search(text, start + 20_000)
        end = gap.end() if gap else len(text)
        yield start, text[start:end]
        start = end


def words_of(text: str) -> str:
    """What is indexed: each word once, and the triples by which the index finds a part of a run."""
    words: dict[str, None] = {}
    for _start, piece in _pieces(text):
        # Most of a long text repeats, or is ASCII, and finding that out costs far less than folding it.
        rough = piece.encode(errors="replace").translate(_SIGNS_TO_SPACES).lower().decode().split()
        new = [word for word in dict.fromkeys(rough) if word not in words]
        words.update(dict.fromkeys(word[:100] for word in new if word.isascii()))
        for word in fold(" ".join(word for word in new if not word.isascii())):
            words[word] = None
            if RUN.match(word):
                words.update(dict.fromkeys(_triples(word)))
    return " ".join(words)


def _triples(run: str) -> list[str]:
    """The three letters from each place on. The databases disagree on whether a vowel sign is a letter."""
    letters = "".join(filter(str.isalpha, run))
    return [letters[start : start + 3] for start in range(len(letters))]


def terms_in(query: str) -> list[str]:
    return [word for word in fold(query) if not RUN.match(word) or _triples(word)][:MOST_TERMS]


def holds_all(text: str, terms: list[str]) -> bool:
    """The index's rule, for a short text that isn't in it."""
    words = f" {' '.join(fold(text))} "
    return all(wanted in words for wanted in _as_in_words(terms))


def _as_in_words(terms: list[str]) -> list[str]:
    """Each term with the spaces that must surround it. The last may be only the start of a word."""
    spaced = [f" {term} " for term in terms[:-1]] + [f" {terms[-1]}"]
    return [each.strip() if RUN.search(each) else each for each in spaced]


def first_matches(text: str, terms: list[str]) -> list[tuple[int, int]]:
    """The start and end of each match, in the first piece of `text` that has any."""
    for offset, piece in _pieces(text):
        plain = _plain(piece)
        if any(term in plain for term in terms) and (found := _matches(piece, terms)):
            return [(offset + start, offset + end) for start, end in found]
    return []


def _matches(text: str, terms: list[str]) -> list[tuple[int, int]]:
    runs = [term for term in terms if RUN.match(term)]
    found = []
    if runs:
        pattern = "|".join(f"{_UNSEEN}*".join(run) for run in runs)
        found += [each.span() for each in re.finditer(pattern, text)]
    for word in _WORD.finditer(text):
        if not RUN.match(word[0]) and any(
            each in terms or each.startswith(terms[-1]) for each in fold(word[0])
        ):
            found.append(word.span())
    return sorted(found)


def text_of_call(call: ToolCall, result: str) -> str:
    return f"{call.name} {unescaped(call.input)} → {unescaped(result)} {call.tool_use_id}"


def unescaped(text: str) -> str:
    """In JSON, a word after a line break has an n in front, and accents may be numbers. It may be cut off."""
    if not text.startswith(("{", "[", '"')):
        return text
    return clean(_ESCAPE.sub(lambda found: _character(found[0]), text))


@lru_cache(maxsize=10_000)
def _character(escape: str) -> str:
    return str(json.loads(f'"{escape}"'))


class SearchEntry(models.Model):
    """The words of a message, or of one of its calls. A migration puts the database's own index on them."""

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="+")
    message = models.ForeignKey(Message, models.CASCADE, related_name="+")
    call = models.ForeignKey(ToolCall, models.CASCADE, null=True, related_name="+")
    words = models.TextField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"words of message {self.message_id}"

    @classmethod
    def of(cls, source: Message | ToolCall) -> "SearchEntry":
        if isinstance(source, Message):
            entry = cls(message=source, words=words_of(source.searchable_text))
        else:
            entry = cls(message_id=source.message_id, call=source)
            entry.words = words_of(text_of_call(source, source.result))
        entry.conversation_id = source.conversation_id
        return entry

    @classmethod
    def matching(cls, terms: list[str]) -> models.QuerySet["SearchEntry"]:
        """Entries with all the folded `terms`. The last may be only the start of a word."""
        keys = _keys(terms)
        found: models.QuerySet[SearchEntry]
        if connection.vendor == "sqlite":
            query = " ".join(f'"{key}"' + "*" * is_start for key, is_start in keys)
            sql = "SELECT rowid FROM chatapp_search_index WHERE chatapp_search_index MATCH %s"
            found = cls.objects.filter(pk__in=RawSQL(sql, [query]))
        else:
            query = " & ".join(f"'{key}'" + ":*" * is_start for key, is_start in keys)
            found = cls.objects.filter(pk__in=RawSQL(_INDEXED_OR_TOO_LONG, [query])).alias(
                size=Func("words", function="octet_length", output_field=models.IntegerField()),
                padded=Concat(Value(" "), "words", Value(" "), output_field=models.TextField()),
            )
            holds_terms = Q(*(Q(padded__contains=each) for each in _as_in_words(terms)))
            found = found.filter(Q(size__lte=LONGEST_IN_TSVECTOR) | holds_terms)
        # The index knows that a run's triples occur, but not that they occur together.
        return found.filter(*(Q(words__contains=term) for term in terms if RUN.match(term)))


def _keys(terms: list[str]) -> list[tuple[str, bool]]:
    """What to look up in the index, and whether each may be only the start of a word there."""
    keys = []
    for term in terms:
        if RUN.match(term):
            keys += [(triple, len(triple) < 3) for triple in _triples(term)[::3][:MOST_TERMS]]
        else:
            keys.append((term, term == terms[-1]))
    return keys
