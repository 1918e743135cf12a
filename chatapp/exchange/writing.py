"""An export as JSON text. Its files are encoded a piece at a time, so that no other user waits for one."""

import base64
import json
from collections.abc import Iterator, Sequence

from chatapp.claude.blocks import Json

_PIECE = 3 * 2**16  # Bytes. With a multiple of three, the pieces' base64 needs no padding between them.


def as_json(document: Json, files: Sequence[bytes] | None = None) -> str:
    """`files` become its last key, as a list of base64 strings."""
    text = json.dumps(document, ensure_ascii=False, indent=1)
    if files is None:
        return text + "\n"
    return "".join([text.removesuffix("\n}"), ',\n "files": [', *_pieces(files), "\n ]\n}\n"])


def _pieces(files: Sequence[bytes]) -> Iterator[str]:
    for number, data in enumerate(files):
        yield ',\n  "' if number else '\n  "'
        for start in range(0, len(data), _PIECE):
            yield base64.b64encode(data[start : start + _PIECE]).decode()
        yield '"'
