"""Colouring code, or leaving it plain where that would cost too much."""

import html
import re
from functools import lru_cache
from time import thread_time

import pygments
from pygments.formatters import HtmlFormatter
from pygments.lexers import find_lexer_class_by_name, get_lexer_by_name
from pygments.token import Token
from pygments.util import ClassNotFound

# Past this, colouring takes the server half a second and the browser tens of thousands of elements.
LONGEST_CODE = 30_000
# On some text, such as a string that never closes, a lexer reads all the rest again for each token.
# It is given up between two tokens, once it has used this much CPU time.
LEAST_SECONDS = 0.1
SECONDS_PER_CHARACTER = 20e-6
# Nothing can interrupt the search for one token. Its time can grow with a power of the length of a line,
# or of a run of white space.
_TOO_LONG = re.compile(r"^.{1001}|\s{101}", re.MULTILINE)
# Tokens that no theme colours need no element, which halves the markup.
_PLAIN = (Token.Name, Token.Punctuation, Token.Operator, Token.Text.Whitespace)


@lru_cache(maxsize=256)
def file_name(language: str) -> str:
    """Under which a block in this language is saved."""
    try:
        patterns = find_lexer_class_by_name(language).filenames
    except ClassNotFound:
        patterns = [f"*.{language.lower()}"]
    suffixes = [each[2:] for each in patterns if re.fullmatch(r"\*\.[A-Za-z0-9]{1,10}", each)]
    if language.lower() in suffixes:
        return f"code.{language.lower()}"
    return f"code.{suffixes[0] if suffixes else 'txt'}"


def highlighted(language: str, escaped: str) -> str:
    if len(escaped) <= LONGEST_CODE:
        return _highlighted(language, escaped)
    return escaped


@lru_cache(maxsize=256)
def _highlighted(language: str, escaped: str) -> str:
    code = html.unescape(escaped)
    if _TOO_LONG.search(code):
        return escaped
    try:
        lexer = get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return escaped
    tokens = []
    deadline = thread_time() + LEAST_SECONDS + SECONDS_PER_CHARACTER * len(code)
    for kind, text in lexer.get_tokens(code):
        if thread_time() > deadline:
            return escaped
        tokens.append((Token.Text if kind in _PLAIN else kind, text))
    if "".join(text for _kind, text in tokens) != code:  # A few lexers drop or add characters.
        return escaped
    return pygments.format(tokens, HtmlFormatter(nowrap=True))
