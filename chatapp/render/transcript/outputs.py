"""The tables, files and pictures that calls hand to the user, as cards in the conversation."""

from collections.abc import Iterable, Sequence

from django.template.loader import render_to_string
from django.utils.translation import gettext as _
from django.utils.translation import pgettext

from chatapp.claude.blocks import Json
from chatapp.models import ToolCall
from chatapp.render.transcript import attachments, links, trace
from chatapp.render.transcript.paging import Paging
from chatapp.render.viewer import Viewer

TALLEST_PICTURE = 640  # Pixels. A press opens it at its full size.
SVG = "image/svg+xml"


def render(calls: Iterable[ToolCall], viewer: Viewer) -> list[str]:
    return [card for call in calls if call.outputs or call.images for card in _cards(call, viewer)]


def card(output: Json, address: str, id: str, **marks: object) -> str:
    """`address` is the start of the output's URLs. `marks` tie the card to its call."""
    context = {"output": output, "address": address, "id": id, **marks}
    if output["type"] == "table":
        context |= _table(output, Paging.first(output), output["first_page"])
        return _html("table", context)
    if picture := output["picture"]:
        context |= _picture(picture, f"{address}picture/")
    elif output["media_type"] == SVG:
        context |= _picture({"name": output["name"], "is_svg": True}, f"{address}picture/")
    return _html("file", {**context, "kind": kind_of(output["media_type"])})


def table_page(table: Json, address: str, paging: Paging, rows: Sequence[Sequence[str]]) -> str:
    """The pieces of a table's card that change as it is sorted and paged."""
    context = {"output": table, "address": address, **_table(table, paging, rows)}
    return _html("table_controls", context) + _html("table_rows", context)


def kind_of(media_type: str) -> str:
    kinds = {
        ("spreadsheet", "ms-excel", "text/csv", "tab-separated"): _("Spreadsheet"),
        ("presentation", "powerpoint"): _("Presentation"),
        ("wordprocessing", "msword", "opendocument.text"): _("Document"),
        ("/pdf",): "PDF",
        ("html",): "HTML",
        ("image/",): pgettext("kind of file", "Image"),
        ("audio/",): _("Audio"),
        ("video/",): _("Video"),
        ("zip", "x-tar"): _("Archive"),
        ("text/", "json"): pgettext("kind of file", "Text"),
    }
    for signs, kind in kinds.items():
        if any(sign in media_type for sign in signs):
            return kind
    return pgettext("kind of file", "File")


def _cards(call: ToolCall, viewer: Viewer) -> list[str]:
    marks = {"call": call, "hue": trace.hue(call.message_id, call.index)}
    marks["anchor"] = links.row_id(call.message_id, call.index)
    cards = []
    for block in filter(attachments.is_attachment, call.images):
        source = block["source"]
        (image,) = attachments.describe(call.conversation_id, viewer, [block])
        if image.is_image and not any(source == output.get("picture") for output in call.outputs):
            cards.append(_html("image", _picture(source, image.url) | marks))
    for number, output in enumerate(call.outputs):
        address = viewer.url("output", call.pk, number, "rows").removesuffix("rows/")
        cards.append(card(output, address, f"output-{call.pk}-{number}", **marks))
    return cards


def _table(table: Json, paging: Paging, rows: Sequence[Sequence[str]]) -> Json:
    directions = {}
    if paging.order:
        index, descends = paging.order
        directions[index] = "descending" if descends else "ascending"
    columns = [
        {**column, "direction": directions.get(index), "query": paging.sorted_by(index).query}
        for index, column in enumerate(table["columns"])
    ]
    are_numbers = [column["is_number"] for column in columns]
    steps = [
        ("«", _("First page"), paging.at(0)),
        ("‹", _("Previous page"), paging.at(paging.start - 1)),
        ("›", _("Next page"), paging.at(paging.stop)),
        ("»", _("Last page"), paging.at(paging.count)),
    ]
    return {
        "columns": columns,
        "rows": [list(zip(row, map(_look, row, are_numbers), strict=True)) for row in rows],
        "paging": paging,
        "steps": steps,
    }


def _look(text: str, is_number: bool) -> str:
    if len(text) > 40:
        return "long"
    return "number" if is_number else ""


def _picture(source: Json, url: str) -> Json:
    """Its size is given, so that the page doesn't jump when it loads. An older or imported image has none."""
    width = source.get("width")
    height = source.get("height")
    if width and height and height > TALLEST_PICTURE:
        width = max(1, width * TALLEST_PICTURE // height)
        height = TALLEST_PICTURE
    return {
        "picture": source,
        "url": url,
        "note": attachments.note(source),
        "width": width or "",
        "height": height or "",
    }


def _html(template: str, context: Json) -> str:
    return render_to_string(f"tooltrail/outputs/{template}.html", context).strip()
