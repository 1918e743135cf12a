"""From a file's bytes to stored conversations: all of them, or none."""

import json
import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import BinaryIO

from django.db import connection
from django.utils.translation import get_language
from django.utils.translation import gettext as _

from chatapp.claude.blocks import MAX_JSON_DEPTH, cleaned, to_json
from chatapp.conf import config
from chatapp.conversations.titles import title_from
from chatapp.exchange import native, pairing, sources, storing
from chatapp.exchange.bundle import Bundle, Unreadable
from chatapp.exchange.logs import LogReader
from chatapp.exchange.sources.log import Log, Placed
from chatapp.files import child_process
from chatapp.models import Conversation, Message
from chatapp.users import User
from tools.text import shorten

LARGEST_IN_PROCESS = 200_000  # Bytes.
MOST_SECONDS = 3600  # Less than `storing.LONGEST`, after which an unfinished import is swept away.

# Python's json.dump writes NaN for a float that is one, and text is the nearest strict thing to it.
_DECODER = json.JSONDecoder(parse_constant=str)
_NOT_SPACE = re.compile(r"[^\s\ufeff]")


def import_file(file: BinaryIO, owner: User) -> list[Bundle]:
    if bundles := read_file(file):
        storing.store(bundles, owner)
    return bundles


def read_file(file: BinaryIO) -> list[Bundle]:
    """Stores nothing. Raises Unreadable."""
    limit = config().max_import_bytes
    data = file.read(limit + 1)
    if len(data) > limit:
        raise Unreadable("", too_large())
    if data.startswith((b"PK\x03\x04", b"\x1f\x8b")):
        cause = _("This is an archive. Unpack it, and import the JSON in it, such as conversations.json.")
        raise Unreadable("", cause)
    found = sources.conversations(_values(data))
    return [_bundle(each) if isinstance(each, Log) else native.read(each) for each in found]


def import_upload(file: BinaryIO, size: int, owner: User) -> list[Bundle]:
    """For a server, whose other users must not wait. A large file's bundles hold only the report."""
    if size > config().max_import_bytes:
        raise Unreadable("", too_large())
    if size <= LARGEST_IN_PROCESS:
        return import_file(file, owner)
    connection.close()  # Other pages can use it meanwhile.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "import.json")
        with path.open("wb") as copy:
            shutil.copyfileobj(file, copy)
        try:
            answer = child_process.call(
                "chatapp.exchange.import_process:run",
                path,
                owner.pk,
                get_language(),
                sys.path,
                Path.cwd(),
                connection.settings_dict["NAME"],
                timeout=MOST_SECONDS,
                nice=False,  # It takes SQLite's write lock, for which the server would then wait longer.
            )
        except child_process.Failed:
            raise Unreadable("", _("The import was cut short. Try again.")) from None
    if isinstance(answer, str):
        raise Unreadable("", answer)
    stored = Conversation.objects.in_bulk(answer)
    return [Bundle(stored[id_], repairs=repairs) for id_, repairs in answer.items()]


def too_large() -> str:
    return _("The file is over %s bytes (TOOLTRAIL_MAX_IMPORT_BYTES).") % f"{config().max_import_bytes:,}"


def _values(data: bytes) -> list[Placed]:
    """One JSON value, or several one after another, as in JSON Lines."""
    try:
        text = data.decode(json.detect_encoding(data))  # As json.loads does: JSON is always Unicode.
    except UnicodeDecodeError as error:
        place = _("line %d") % (data.count(b"\n", 0, error.start) + 1)
        raise Unreadable(place, _("This is not UTF-8 text. Save the file as UTF-8.")) from None
    values = []
    line = 1
    start = 0
    end = 0
    while found := _NOT_SPACE.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        place = _("line %d") % line
        try:
            value, end = _DECODER.raw_decode(text, start)
            values.append((place, cleaned(value)))
            to_json(value)  # It refuses a number such as 1e999, which Python reads as infinity.
        except json.JSONDecodeError as error:
            place = _("line %(line)d, column %(column)d") % {"line": error.lineno, "column": error.colno}
            raise Unreadable(place, _("This is not valid JSON: %s") % error.msg) from None
        except (RecursionError, ValueError) as error:
            is_deep = isinstance(error, RecursionError) or "nested" in str(error)
            if is_deep:
                raise Unreadable(place, _("The JSON is nested over %d deep.") % MAX_JSON_DEPTH) from None
            raise Unreadable(place, str(error)) from None
    if not values:
        raise Unreadable("", _("The file is empty."))
    return values if len(values) > 1 else [("", values[0][1])]


def _bundle(log: Log) -> Bundle:
    bundle = Bundle(Conversation(), repairs=log.notes)
    reader = LogReader(bundle)
    pairing.build(bundle, [reader.message(entry) for entry in log.entries], log.leaf)
    if not bundle.messages:
        raise Unreadable(log.place, _("It holds no messages."))
    bundle.repairs = list(dict.fromkeys(bundle.repairs))
    if title := " ".join(log.title.split()):
        bundle.conversation.title = shorten(title, 200)
        bundle.conversation.is_renamed = True
    else:
        texts = [m.text.strip() for m in bundle.messages if m.kind == Message.Kind.USER and m.text.strip()]
        # Programs put their own words in tags, such as <command-name>.
        first = min(texts, key=lambda text: text.startswith("<"), default=_("Imported conversation"))
        bundle.conversation.title = title_from(first)
    return bundle
