"""Queries that every turn makes. The ORM takes several times as long to compile one as to run it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar
from uuid import UUID

from django.db import transaction
from django.db.models import Model, QuerySet
from django.db.models.expressions import RawSQL
from django.db.models.query import ModelIterable

M = TypeVar("M", bound=Model)


@dataclass(frozen=True)
class _Slot:
    name: str


def slot(name: str) -> Any:
    """Stands for an id that is given when the query runs."""
    return RawSQL("%s", [_Slot(name)])


class Prepared(Generic[M]):
    """A query that is compiled once for each connection.

    `owned = Prepared(Conversation.objects.filter(owner=slot("user")))`, and then `owned(user=7)`.
    """

    def __init__(self, queryset: QuerySet[M]) -> None:
        self._queryset = queryset

    def __call__(self, **ids: int | UUID) -> list[M]:
        compiled = vars(transaction.get_connection()).setdefault("prepared_queries", {})
        if self not in compiled:
            compiled[self] = self._compile()
        return list(compiled[self]({name: getattr(id_, "hex", id_) for name, id_ in ids.items()}))

    def get(self, **ids: int | UUID) -> M:
        for row in self(**ids):
            return row
        raise self._queryset.model.DoesNotExist  # type: ignore[attr-defined]

    def _compile(self) -> Callable[[dict[str, object]], Any]:
        """Django still makes the rows into models, but is handed one compiler, whose SQL is ready."""
        queryset: Any = self._queryset.all()
        compiler = queryset.query.get_compiler(queryset.db)
        sql, parameters = compiler.as_sql()
        queryset.query.get_compiler = lambda using: compiler

        def run(ids: dict[str, object]) -> Any:
            values = [ids[each.name] if isinstance(each, _Slot) else each for each in parameters]
            compiler.as_sql = lambda: (sql, values)
            return ModelIterable(queryset)

        return run
