"""Answering for one stored table or file. The caller has checked that the reader may see it."""

from collections.abc import Sequence
from uuid import UUID

from django.core.exceptions import BadRequest
from django.http import Http404, HttpRequest, HttpResponse
from django.utils.http import content_disposition_header
from django.utils.translation import gettext as _

from chatapp.claude.blocks import Json
from chatapp.files import child_process, spreadsheets, tables
from chatapp.models import stored_files
from chatapp.render.shared_work import SharedWork, give_connection_back
from chatapp.render.transcript import outputs
from chatapp.render.transcript.paging import Paging
from tools.files import UNKNOWN_TYPE, safe_name

_MEDIA_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
# A table with more cells or bytes than this is worth the start of a process.
SMALL_CELLS = {"csv": 20_000, "xlsx": 2_000}
SMALL_BYTES = 1_000_000

_small_tables = SharedWork(at_once=1, most_waiting=100)
_large_tables = SharedWork(at_once=2, most_waiting=50)


def respond(
    request: HttpRequest, conversation_id: UUID, records: Sequence[Json], number: int, part: str
) -> HttpResponse:
    """`part` is the last word of the request's path: "download", "picture" or "rows"."""
    output = records[number] if number < len(records) else {}
    try:
        match output.get("type"), part:
            case "file", "download":
                return as_file(
                    stored_files.read(conversation_id, output["hash"]), UNKNOWN_TYPE, output["name"]
                )
            case "file", "picture" if picture := output["picture"]:
                return as_file(stored_files.read(conversation_id, picture["hash"]), picture["media_type"])
            case "file", "picture" if output["media_type"] == outputs.SVG:
                return as_svg(stored_files.read(conversation_id, output["hash"]))
            case "table", "download":
                return _table_file(request, conversation_id, output)
            case "table", "rows":
                return _table_page(request, conversation_id, output)
    except FileNotFoundError:
        raise Http404 from None
    except child_process.Failed:
        words = _("Sorting or writing this table failed, or took too long. The server's log has the cause.")
        return HttpResponse(words, "text/plain; charset=utf-8", status=503)
    raise Http404


def _table_page(request: HttpRequest, conversation_id: UUID, table: Json) -> HttpResponse:
    paging = Paging.asked(request.GET, table)

    def read() -> list[list[str]]:
        rows = tables.rows(conversation_id, table, paging.order, paging.start, paging.stop)
        return [tables.as_shown(row) for row in rows]

    if paging.order and stored_files.size(conversation_id, table["hash"]) > tables.LARGEST_SORTED_HERE:
        give_connection_back()
        shown = _large_tables.result(conversation_id, (table["hash"], paging), read)
    else:
        shown = read()
    return HttpResponse(outputs.table_page(table, request.path.removesuffix("rows/"), paging, shown))


def _table_file(request: HttpRequest, conversation_id: UUID, table: Json) -> HttpResponse:
    suffix = request.GET.get("format", "csv")
    if suffix not in _MEDIA_TYPES:
        raise BadRequest("format must be csv or xlsx.")
    columns = tuple(column["name"] for column in table["columns"])
    size = stored_files.size(conversation_id, table["hash"])
    is_large = table["count"] * len(columns) > SMALL_CELLS[suffix] or size > SMALL_BYTES
    # Left to the middleware, it would be compressed again for each reader.
    is_gzipped = is_large and suffix == "csv" and "gzip" in request.headers.get("Accept-Encoding", "")
    file = spreadsheets.TableFile(columns, Paging.asked(request.GET, table).order, suffix, is_gzipped)

    def write() -> bytes:
        stored = stored_files.read(conversation_id, table["hash"])
        if not is_large:
            return spreadsheets.write(file, stored)
        give_connection_back()
        written: bytes = child_process.call(
            "chatapp.files.spreadsheets:write", file, stored, timeout=tables.CHILD_SECONDS
        )
        return written

    queue = _large_tables if is_large else _small_tables
    data = queue.result(conversation_id, (table["hash"], file), write)
    response = as_file(data, _MEDIA_TYPES[suffix], f"{table['title'].replace('/', '_') or 'table'}.{suffix}")
    if is_gzipped:
        response["Content-Encoding"] = "gzip"
        response["Vary"] = "Accept-Encoding"
    return response


def as_svg(data: bytes) -> HttpResponse:
    """A browser runs and fetches nothing for an <img>. The policy makes that hold in a tab of its own too."""
    policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox"
    return HttpResponse(data, outputs.SVG, headers={"Content-Security-Policy": policy})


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
