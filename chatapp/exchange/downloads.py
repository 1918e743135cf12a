"""Answering for one stored table or file. The caller has checked that the reader may see it."""

from collections.abc import Sequence
from uuid import UUID

from django.core.exceptions import BadRequest
from django.http import Http404, HttpRequest, HttpResponse
from django.utils.http import content_disposition_header

from chatapp.claude.blocks import Json
from chatapp.conversations import tables
from chatapp.exchange import spreadsheets
from chatapp.models import files
from chatapp.render import outputs
from chatapp.render.paging import Paging
from tools.files import UNKNOWN_TYPE, safe_name

_TABLE_FORMATS = {
    "csv": (spreadsheets.as_csv, "text/csv; charset=utf-8"),
    "xlsx": (spreadsheets.as_xlsx, "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
}


def respond(
    request: HttpRequest, conversation_id: UUID, records: Sequence[Json], number: int, part: str
) -> HttpResponse:
    """`part` is the last word of the request's path: "download", "picture" or "rows"."""
    output = records[number] if number < len(records) else {}
    try:
        match output.get("type"), part:
            case "file", "download":
                return as_file(files.read(conversation_id, output["hash"]), UNKNOWN_TYPE, output["name"])
            case "file", "picture" if picture := output["picture"]:
                return as_file(files.read(conversation_id, picture["hash"]), picture["media_type"])
            case "table", "download":
                return _table_file(request, conversation_id, output)
            case "table", "rows":
                paging = Paging.asked(request.GET, output)
                rows = tables.rows(conversation_id, output, paging.order, paging.start, paging.stop)
                address = request.path.removesuffix("rows/")
                return HttpResponse(
                    outputs.table_page(output, address, paging, list(map(tables.as_shown, rows)))
                )
    except FileNotFoundError:
        raise Http404 from None
    raise Http404


def _table_file(request: HttpRequest, conversation_id: UUID, table: Json) -> HttpResponse:
    suffix = request.GET.get("format", "csv")
    if suffix not in _TABLE_FORMATS:
        raise BadRequest("format must be csv or xlsx.")
    write, media_type = _TABLE_FORMATS[suffix]
    rows = tables.rows(conversation_id, table, Paging.asked(request.GET, table).order)
    data = write([column["name"] for column in table["columns"]], rows)
    return as_file(data, media_type, f"{table['title'].replace('/', '_') or 'table'}.{suffix}")


def as_file(data: bytes, media_type: str, name: str = "", opens: bool = False) -> HttpResponse:
    """With a name it is saved, unless it `opens`. Even if it is opened, nothing in it can run."""
    response = HttpResponse(
        data, media_type, headers={"Content-Security-Policy": "default-src 'none'; sandbox"}
    )
    if name:
        response["Content-Disposition"] = content_disposition_header(not opens, safe_name(name)) or ""
    if len(data) > 1_000_000 and not media_type.startswith("text/"):
        response["Content-Encoding"] = "identity"  # Compressing it would take seconds, and seldom help.
    return response
