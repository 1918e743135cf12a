import json
from typing import TYPE_CHECKING, Any

from django.db import models

from chatapp.claude.blocks import to_json

if TYPE_CHECKING:
    _Base = models.Field[Any, Any]
else:
    _Base = models.Field


class JSONTextField(_Base):
    """JSON kept as text. PostgreSQL's jsonb reorders keys, which would break prompt caching."""

    def get_internal_type(self) -> str:
        return "TextField"

    def from_db_value(self, value: str | None, *_: object) -> Any:
        return None if value is None else json.loads(value)

    def get_prep_value(self, value: Any) -> str:
        return to_json(value)
