"""Expressions that let the Overview read 200,000 calls quickly, on both databases."""

from typing import Any

from django.db.models import Aggregate, FloatField, Func, TextField


class Elapsed(Func):
    """A model call's seconds. Django's own subtraction would call Python for each row on SQLite."""

    template, arg_joiner = "date_part('epoch', %(expressions)s)", " - "

    def __init__(self) -> None:
        super().__init__("ended_at", "started_at", output_field=FloatField())

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        template, joiner = "((julianday(%(expressions)s)) * 86400)", ") - julianday("
        return self.as_sql(compiler, connection, template=template, arg_joiner=joiner)


class Milliseconds(Aggregate):
    """Seconds as one text, such as "120,8,3400". SQLite has no percentiles, and fetching rows is slow."""

    template = "string_agg((%(expressions)s * 1000)::bigint::text, ',')"
    output_field = TextField()

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        copy = self.copy()  # An aggregate with a filter takes no template as an argument.
        copy.template = "group_concat(CAST(%(expressions)s * 1000 + 0.5 AS INTEGER))"
        return copy.as_sql(compiler, connection)


class Unindexed(Func):
    """A column that SQLite may not choose an index by. It has no statistics, and would choose badly."""

    template = "%(expressions)s"

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        return self.as_sql(compiler, connection, template="+%(expressions)s")
