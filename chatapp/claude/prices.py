"""An operator's own price for a model."""

from decimal import Decimal
from typing import Annotated

from pydantic import BaseModel, Field

Dollars = Annotated[Decimal, Field(ge=0, le=10_000)]


class Price(BaseModel, frozen=True, extra="forbid"):
    """For a million tokens. Without a price for reading the cache, that saves nothing."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None

    def cost(self, uncached: int, read: int, written: int, written_for_an_hour: int, output: int) -> Decimal:
        """`written` includes those for an hour. Writing costs what the API's rules say."""
        as_input = uncached + Decimal("1.25") * (written - written_for_an_hour) + 2 * written_for_an_hour
        for_a_read = self.input if self.cache_read is None else self.cache_read
        return (as_input * self.input + read * for_a_read + output * self.output) / 1_000_000
