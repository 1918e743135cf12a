"""Which rows of a table a reader is looking at. It travels as a query string, so the server keeps nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self
from urllib.parse import urlencode

from django.core.exceptions import BadRequest

from chatapp.claude.blocks import Json
from chatapp.files import table_rows, tables


@dataclass(frozen=True)
class Paging:
    count: int
    width: int
    start: int = 0
    is_long: bool = False
    order: table_rows.Order | None = None

    @classmethod
    def first(cls, table: Json) -> Self:
        return cls(table["count"], len(table["columns"]))

    @classmethod
    def asked(cls, query: Mapping[str, Any], table: Json) -> Self:
        paging = replace(cls.first(table), is_long="long" in query)
        if "sort" in query:
            paging = replace(paging, order=(_index(query, "sort", paging.width), "descending" in query))
        if "start" in query:
            return paging.at(_index(query, "start", paging.count))
        return paging

    @property
    def size(self) -> int:
        return tables.page_size(self.width, self.is_long)

    @property
    def stop(self) -> int:
        return min(self.start + self.size, self.count)

    @property
    def query(self) -> str:
        query = {}
        if self.order:
            query["sort"] = self.order[0]
        if self.start:
            query["start"] = self.start
        if self.is_long:
            query["long"] = 1
        if self.order and self.order[1]:
            query["descending"] = 1
        return urlencode(query)

    def at(self, row: int) -> Self:
        """The page that holds this row, or the nearest one."""
        return replace(self, start=max(0, min(row, self.count - 1)) // self.size * self.size)

    def resized(self) -> Self:
        return replace(self, is_long=not self.is_long).at(self.start)

    def sorted_by(self, column: int) -> Self:
        """Each press of a heading goes one step: ascending, descending, and the tool's own order again."""
        if self.order == (column, False):
            return replace(self, start=0, order=(column, True))
        if self.order == (column, True):
            return replace(self, start=0, order=None)
        return replace(self, start=0, order=(column, False))


def _index(query: Mapping[str, Any], name: str, count: int) -> int:
    text = query[name]
    if not (text.isdecimal() and len(text) < 10 and int(text) < max(count, name == "start")):
        raise BadRequest(f"{name} must be a whole number below {count}.")
    return int(text)
