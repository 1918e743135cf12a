"""Keeping a user's secrets and tokens out of what a call hands back, and out of the log."""

import base64
import json
import logging
from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from typing import Any
from urllib.parse import quote, quote_plus

from tools.context import ToolContext
from tools.files import File
from tools.needs import Need
from tools.results import Outcome
from tools.sources import Source
from tools.tables import Number, Table, cells_in
from tools.text import MASK

SHORTEST_SECRET = 8  # A shorter value, such as "2026" or "true", occurs by chance, and masking it garbles.

_recent: deque[str] = deque(maxlen=5_000)  # For the log, whose lines name no call.


class Mask:
    def __init__(self, values: Iterable[str] = ()) -> None:
        self._spellings: list[str] = []
        self.add(values)

    def add(self, values: Iterable[str]) -> None:
        new = {spelling for value in values if value for spelling in _spellings(value)}
        self._spellings = sorted(new.union(self._spellings), key=len, reverse=True)
        _recent.extend([each for each in new if each not in _recent])

    def __call__(self, text: str) -> str:
        for spelling in self._spellings:
            text = text.replace(spelling, MASK)
        return text

    def context(self, context: ToolContext) -> ToolContext:
        ask = context.on_question
        return replace(
            context,
            on_progress=lambda text: context.progress(self(text)),
            on_question=(lambda need: ask(self._need(need))) if ask else None,
        )

    def outcome(self, outcome: Outcome) -> Outcome:
        """It reads every row and byte, so call it on a thread."""
        for output in outcome.outputs:
            if isinstance(output, File):
                self._file(output)
            else:
                self._table(output)
        need = outcome.need and self._need(outcome.need)
        sources = tuple(Source(self(each.text), self(each.title), self(each.url)) for each in outcome.sources)
        text = self(outcome.text)
        traceback = self(outcome.traceback)
        return replace(outcome, text=text, traceback=traceback, need=need, sources=sources, mask=self)

    def _need(self, need: Need) -> Need:
        """A token may be in a question's URL or fields, as well as in its message."""
        return replace(need, requests=[self._request(each) for each in need.requests])

    def _request(self, request: dict[str, Any]) -> dict[str, Any]:
        if "question" not in request:
            return request
        return {**request, "question": json.loads(self(json.dumps(request["question"], ensure_ascii=False)))}

    def _file(self, file: File) -> None:
        file.name = self(file.name)
        try:
            file.data = self(file.data.decode()).encode()
        except UnicodeDecodeError:  # A binary format has offsets, so its length must stay.
            for spelling in map(str.encode, self._spellings):
                file.data = file.data.replace(spelling, b"*" * len(spelling))

    def _table(self, table: Table) -> None:
        content = table.read()
        table.title = self(table.title)
        content.columns[:] = map(self, content.columns)
        for index, line in enumerate(content.lines):
            text = line.decode()
            if self(text) != text:
                cells = (self._cell(cell) for cell in cells_in(line, 0))
                content.lines[index] = f"[{','.join(cells)}]\n".encode()

    def _cell(self, cell: str | bool | None) -> str:
        if isinstance(cell, Number) and self(cell) == cell:
            return cell
        return json.dumps(self(cell) if isinstance(cell, str) else cell, ensure_ascii=False)


class LogFormatter(logging.Formatter):
    """Also masks what a tool, or a library that it uses, logs by itself."""

    def format(self, record: logging.LogRecord) -> str:
        line = super().format(record)
        for spelling in sorted((each for each in list(_recent) if each in line), key=len, reverse=True):
            line = line.replace(spelling, MASK)
        return line


def _spellings(value: str) -> set[str]:
    """As it is, and as JSON, `repr`, a URL and Base64 write it."""
    escaped = {json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1], repr(value)[1:-1]}
    escaped |= {json.dumps(each, ensure_ascii=False)[1:-1] for each in escaped}  # A repr within JSON.
    encoded = (base64.b64encode(each.encode()).decode().rstrip("=") for each in (value, f"{value}:"))
    return {value, *escaped, quote(value), quote(value, safe=""), quote_plus(value), *encoded}
