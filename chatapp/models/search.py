"""Full-text search. Text is folded here, so that both databases' indexes see the same plain words."""

import json
import re
import unicodedata

from django.db import connection, models
from django.db.models.expressions import RawSQL

from chatapp.models.conversations import Conversation, Message
from chatapp.models.tool_calls import ToolCall
from tools.text import clean

LONGEST_INDEXED = 200_000  # PostgreSQL refuses a tsvector over 1 MB.
MOST_TERMS = 12

# These letters carry their mark in their shape, so Unicode doesn't decompose them.
_STROKED = str.maketrans({"đ": "d", "ð": "d", "ø": "o", "ł": "l", "ı": "i", "æ": "ae", "œ": "oe"})
_MARKS = re.compile("[\u0300-\u036f]")
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # Chinese and Japanese: each character counts as a word.
_ESCAPE = re.compile(r'\\(?:u[0-9a-fA-F]{4}|["\\/bfnrt])')
WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|[\u0300-\u036f])+")


def fold(text: str) -> list[str]:
    plain = _MARKS.sub("", unicodedata.normalize("NFKD", text).casefold()).translate(_STROKED)
    return [word[:100] for word in WORD.findall(unicodedata.normalize("NFC", plain))]


def terms_in(query: str) -> list[str]:
    return fold(query)[:MOST_TERMS]


def holds_all(text: str, terms: list[str]) -> bool:
    """The index's rule, for a short text that isn't in it."""
    words = fold(text)
    return set(terms[:-1]) <= set(words) and any(word.startswith(terms[-1]) for word in words)


def text_of_call(call: ToolCall, result: str) -> str:
    given = _unescaped(call.input[: LONGEST_INDEXED // 2])
    return f"{call.name} {given} → {_unescaped(result)} {call.tool_use_id}"


def _unescaped(text: str) -> str:
    """In JSON, a word after a line break has an n in front, and accents may be numbers. It may be cut off."""
    if not text.startswith(("{", "[", '"')):
        return text
    return clean(_ESCAPE.sub(lambda found: json.loads(f'"{found[0]}"'), text))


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
            entry, text = cls(message=source), source.searchable_text[:LONGEST_INDEXED]
        else:
            entry = cls(message_id=source.message_id, call=source)
            text = text_of_call(source, source.result[: LONGEST_INDEXED // 2])
        entry.conversation_id, entry.words = source.conversation_id, " ".join(fold(text))
        return entry

    @classmethod
    def matching(cls, terms: list[str]) -> models.QuerySet["SearchEntry"]:
        """Entries with all the folded `terms`. The last may be only the start of a word."""
        if connection.vendor == "sqlite":
            query = " ".join(f'"{term}"' for term in terms) + "*"
            found = "SELECT rowid FROM chatapp_search_index WHERE chatapp_search_index MATCH %s"
        else:
            query = " & ".join(f"'{term}'" for term in terms) + ":*"
            found = "SELECT id FROM chatapp_searchentry"
            found += " WHERE to_tsvector('simple', words) @@ to_tsquery('simple', %s)"
        return cls.objects.filter(pk__in=RawSQL(found, [query]))
