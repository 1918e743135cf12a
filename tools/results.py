"""From what a tool returned or raised to text."""

import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from tools.encoding import Unwritable, to_json
from tools.files import File
from tools.needs import Need
from tools.sources import MOST_SOURCES, Source
from tools.tables import Table
from tools.text import clean, mask_secrets

MOST_OUTPUTS = 100  # Files and tables of one call.

State = Literal["success", "error", "denied", "cancelled", "interrupted"]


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

    state: State
    text: str
    traceback: str = ""
    images: tuple[Image, ...] = ()
    outputs: tuple[File | Table, ...] = ()  # Meant for the user. `text` tells of them once they are stored.
    sources: tuple[Source, ...] = ()  # They too join `text` only then.
    need: Need | None = None  # In a chat the call waits for this, and runs again. Elsewhere it has failed.
    ruling: dict[str, Any] | None = None  # If what ran was an approval rule. See tools.approvals.
    # For the text of its documents, in which a secret can't be seen until they are unpacked.
    mask: Callable[[str], str] = field(default=str, compare=False, repr=False)


def returned(value: object, limit: int = sys.maxsize // 2) -> Outcome:
    """`limit` is how many characters are worth encoding. The caller cuts and marks what is longer."""
    if isinstance(value, Outcome):
        return value
    items = value if isinstance(value, list | tuple) else [value]
    images = tuple(item for item in items if isinstance(item, Image))
    outputs = tuple(item for item in items if isinstance(item, File | Table))
    sources = tuple(Source(item.text, item.title, item.url) for item in items if isinstance(item, Source))
    values = [value]
    if images or outputs or sources:
        values = [item for item in items if not isinstance(item, Image | File | Table | Source)]
    if len(sources) > MOST_SOURCES:
        return failed(f"The tool ran, but it returned over {MOST_SOURCES:,} sources. Return the best ones.")
    if len(outputs) > MOST_OUTPUTS:
        return failed(
            f"The tool ran, but it returned over {MOST_OUTPUTS} files and tables. Put them in a zip."
        )
    for output in outputs:
        if isinstance(output, Table):
            output.read()  # An async tool's rows are read only now, off its event loop.
    try:
        # A blank string goes as JSON too: the API refuses blank text, and nobody could read it.
        texts = [each if isinstance(each, str) and each.strip() else to_json(each, limit) for each in values]
    except Unwritable as error:
        return failed(f"The tool ran, but its result can't be written as JSON: {error}")
    except RecursionError:
        return failed("The tool ran, but its result can't be written as JSON: it is nested too deeply.")
    return Outcome(
        "success", clean("\n".join(texts)[: 2 * limit]), images=images, outputs=outputs, sources=sources
    )


def failed(message: str) -> Outcome:
    return Outcome("error", f"Error: {clean(mask_secrets(message))}")


def raised(error: BaseException, mask: Callable[[str], str] = str) -> Outcome:
    try:
        message = mask(str(error)).strip()
    except Exception:  # Its own __str__ is broken.
        message = ""
    if isinstance(error, KeyError | SystemExit) and message:  # Alone, their message is a bare value.
        message = f"{type(error).__name__}: {message}"
    details = clean(mask_secrets(mask("".join(traceback.format_exception(error)))))
    return Outcome("error", failed(message or type(error).__name__).text, details)
