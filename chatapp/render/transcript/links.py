"""Links to a place in a transcript, relative to its page in the chat or in the admin.

In `?call=7#call-12-0`, the fragment names a row: block 0 of message 12. After Run again, that row shows
another execution on each branch, so the query says which one is meant.
static/tooltrail/js/trace.js reads these links.
"""

from urllib.parse import urlencode

from chatapp.models import ToolCall


def item_id(message_id: int) -> str:
    return f"m{message_id}"


def row_id(message_id: int, index: int) -> str:
    return f"call-{message_id}-{index}"


def group_id(message_id: int, first_index: int) -> str:
    return f"group-{message_id}-{first_index}"


def late_id(holder_id: int, call: ToolCall) -> str:
    return f"late-{holder_id}-{call.message_id}-{call.index}"


def to_message(message_id: int, find: str = "", shown_in: int | None = None) -> str:
    """`find` has words to mark there."""
    return _link(item_id(shown_in or message_id), message=message_id, find=find)


def to_call(call: ToolCall, find: str = "") -> str:
    return _link(row_id(call.message_id, call.index), call=call.pk, find=find)


def to_late_result(holder_id: int, call: ToolCall) -> str:
    return _link(late_id(holder_id, call), message=holder_id)


def _link(fragment: str, **query: object) -> str:
    return f"?{urlencode({name: value for name, value in query.items() if value})}#{fragment}"
