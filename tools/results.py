"""From what a tool returned or raised to text."""

import sys
import traceback
from dataclasses import dataclass, field
from typing import Literal

from tools.encoding import Unwritable, to_json
from tools.text import clean, mask_secrets


@dataclass(frozen=True)
class Image:
    """The bytes of an image file. A tool may return one, or a list that mixes images with other values."""

    data: bytes = field(repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.data, bytes | bytearray | memoryview):
            kind = type(self.data).__name__
            raise TypeError(f"Image takes the bytes of a file, not a {kind}. Try Path(name).read_bytes().")


@dataclass(frozen=True)
class Outcome:
    """How one call ended. `text` is clean, and an error's secrets are masked."""

    state: Literal["success", "error", "denied", "cancelled", "interrupted"]
    text: str
    traceback: str = ""
    images: tuple[Image, ...] = ()
    outputs: tuple[object, ...] = ()  # Meant for the user.


def returned(value: object, limit: int = sys.maxsize // 2) -> Outcome:
    """`limit` is how many characters are worth encoding. The caller cuts and marks what is longer."""
    if isinstance(value, Outcome):
        return value
    items = value if isinstance(value, list | tuple) else [value]
    images = tuple(item for item in items if isinstance(item, Image))
    values = [item for item in items if not isinstance(item, Image)] if images else [value]
    try:
        # A blank string goes as JSON too: the API refuses blank text, and nobody could read it.
        texts = [each if isinstance(each, str) and each.strip() else to_json(each, limit) for each in values]
    except Unwritable as error:
        return failed(f"The tool ran, but its result can't be written as JSON: {error}")
    except RecursionError:
        return failed("The tool ran, but its result can't be written as JSON: it is nested too deeply.")
    return Outcome("success", clean("\n".join(texts)[: 2 * limit]), images=images)


def failed(message: str) -> Outcome:
    return Outcome("error", f"Error: {clean(mask_secrets(message))}")


def raised(error: BaseException) -> Outcome:
    try:
        message = str(error).strip()
    except Exception:  # Its own __str__ is broken.
        message = ""
    if isinstance(error, KeyError | SystemExit) and message:  # Alone, their message is a bare value.
        message = f"{type(error).__name__}: {message}"
    details = clean(mask_secrets("".join(traceback.format_exception(error))))
    return Outcome("error", failed(message or type(error).__name__).text, details)
