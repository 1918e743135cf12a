"""What an export may say of a call's tables and files. Pages rely on these shapes."""

import io
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, TypeAdapter, model_validator

from chatapp.claude.blocks import Json
from tools import tables
from tools.tables import cells_in, text_of

_Hash = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
_Count = Annotated[int, Field(ge=0, lt=2**31)]


class _Picture(BaseModel, strict=True):
    hash: _Hash
    media_type: Literal["image/jpeg", "image/png", "image/gif", "image/webp"]
    width: _Count
    height: _Count
    encoding: None = None


class _File(BaseModel, strict=True, extra="forbid"):
    type: Literal["file"]
    hash: _Hash
    name: Annotated[str, Field(min_length=1, max_length=200)]
    media_type: Annotated[str, Field(max_length=200)]
    size: _Count
    picture: _Picture | None
    is_in_trace: bool = False


class _Column(BaseModel, strict=True, extra="forbid"):
    name: str
    is_number: bool


class _Table(BaseModel, strict=True, extra="forbid"):
    type: Literal["table"]
    hash: _Hash
    title: Annotated[str, Field(max_length=200)]
    count: Annotated[int, Field(ge=0, le=tables.MOST_ROWS)]
    columns: Annotated[list[_Column], Field(max_length=tables.MOST_COLUMNS)]
    first_page: Annotated[list[list[str]], Field(max_length=10)]

    @model_validator(mode="after")
    def _is_rectangular(self) -> Self:
        if any(len(row) != len(self.columns) for row in self.first_page):
            raise ValueError("each row must have a cell for each column")
        return self


_OUTPUT: TypeAdapter[Any] = TypeAdapter(Annotated[_File | _Table, Field(discriminator="type")])

Outputs = list[Annotated[Json, AfterValidator(lambda output: _OUTPUT.validate_python(output) and output)]]


def match_their_files(outputs: Iterable[Json], contents: Mapping[str, bytes]) -> bool:
    """`contents` are by hash. A file may be missing from them, as it was from the exporter's storage."""
    for output in outputs:
        data = contents.get(output["hash"])
        if data is None:
            continue
        if output["type"] == "table":
            if not _holds_rows_of(output, data):
                return False
        elif output["size"] != len(data):
            return False
    return True


def _holds_rows_of(table: Json, data: bytes) -> bool:
    width = len(table["columns"])
    count = 0
    try:
        for line in io.BytesIO(data):
            cells = cells_in(line, width)
            count += 1
            if len(cells) != width or any(isinstance(cell, list | dict) for cell in cells):
                return False
            "".join(map(text_of, cells)).encode()  # A lone surrogate fails here.
    except (ValueError, TypeError, RecursionError):
        return False
    return bool(count == table["count"])
