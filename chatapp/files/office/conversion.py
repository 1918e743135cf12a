"""Converting a whole file, with a note for Claude of what the text leaves out."""

import re
import traceback
from collections import Counter
from itertools import chain

import anydoc

from chatapp.files.office import missed, runs, slides, word
from chatapp.files.office.package import INDEX, Converted, Package

MOST_UNPACKED = 300_000_000
MOST_CHARACTERS = 50_000_000
_MAIN_TYPE = re.compile(r"""ContentType=["'](application/vnd\.[\w.-]+)\.main\+xml""")
_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")
_NOT_TEXT = {
    "pictures and other media": re.compile(r"(^|/)media/[^/]+$"),
    "charts": re.compile(r"/charts/chart[^/]*\.xml$"),
    "diagrams": re.compile(r"/diagrams/data[^/]*\.xml$"),
    "embedded files": re.compile(r"/embeddings/[^/]+$"),
}


def convert(data: bytes, kind: str) -> tuple[dict[str, object], str]:
    """Facts about the file, and its text. `kind` is docx, xlsx or pptx.

    The facts are {"media_type", "leaves_out", "hidden", "missed"}, or {"refused": a code of `Unusable`}.
    """
    try:
        about, text = _convert(data, kind)
    except (MemoryError, anydoc.ResourceLimitError):
        return {"refused": "office_too_large"}, ""
    except ImportError:
        raise
    except Exception:  # The libraries raise many kinds for a damaged file.
        traceback.print_exc()
        return {"refused": "damaged_office"}, ""
    return about, _UNSTORABLE.sub("\ufffd", text)


def _convert(data: bytes, kind: str) -> tuple[dict[str, object], str]:
    package = Package(data)
    if any(part.flag_bits & 1 for part in package.archive.infolist()):
        return {"refused": "encrypted_office"}, ""
    if sum(part.file_size for part in package.archive.infolist()) > MOST_UNPACKED:
        return {"refused": "office_unpacks_too_large"}, ""
    # A converter may pass over a damaged part. This also catches one that is larger than it claims.
    if package.archive.testzip():
        return {"refused": "damaged_office"}, ""
    converted, held, written = _convert_body(package, kind)
    if len(converted.text) > MOST_CHARACTERS:
        return {"refused": "office_too_large"}, ""
    lacking = missed.missed(held, written)
    of_graphics = missed.missed(Counter(missed.held_in_graphics(package)), converted.text)
    if not (slides.LABELS.sub("", converted.text).strip() or lacking or of_graphics):
        return {"refused": "office_without_text"}, ""
    left_out = _left_out(package, converted)
    opening = f"This {kind.upper()} file was converted to text."
    if left_out:
        opening += f" Left out, except for any words of theirs below: {left_out}."
    if lacking:
        opening += f" Passages that the converter missed ({len(lacking)}) are quoted at the end."
    if any(runs.HIDDEN[0].strip() in each for each in (converted.text, *lacking, *of_graphics)):
        converted.hidden.add("text")
        converted.caveats.add(f"Text that the file hides from its readers is marked {'…'.join(runs.HIDDEN)}.")
    parts = [f"[{each}]" for each in (opening, *sorted(converted.caveats))]
    parts.append(converted.text)
    if of_graphics:
        parts.append("\n".join(["[More words of charts and diagrams:]", *of_graphics]))
    if lacking:
        parts.append("\n".join(["[In the file, but missing above:]", *map(_quoted, lacking.items())]))
    about = {
        "media_type": _media_type(package),
        "leaves_out": bool(left_out),
        "hidden": sorted(converted.hidden),
        "missed": len(lacking),
    }
    return about, "\n\n".join(filter(None, parts)) + "\n"


def _convert_body(package: Package, kind: str) -> tuple[Converted, Counter[str], str]:
    """With the passages that the file holds and how often, and the text in which to look for them."""
    if kind == "xlsx":
        from chatapp.files.office import sheets  # Here, because loading openpyxl takes a while.

        converted, in_cells, written = sheets.convert(package)
        # Each cell as a paragraph, so that the check has no more to do for one that came through whole.
        return converted, Counter(chain(in_cells, missed.held_by(package))), "\n\n".join(written)
    converted = word.convert(package) if kind == "docx" else slides.convert(package)
    return converted, Counter(missed.held_by(package)), converted.text


def _left_out(package: Package, converted: Converted) -> str:
    counts = {}
    for kind, pattern in _NOT_TEXT.items():
        counts[kind] = sum(1 for name in package.names if pattern.search(name))
    counts["embedded files"] += converted.unread
    counts["pictures and other media"] += converted.text.count(runs.IMAGE)
    counts["symbols"] = converted.text.count(runs.SYMBOL)
    return ", ".join(f"{name} ({count})" for name, count in counts.items() if count)


def _quoted(found: tuple[str, str]) -> str:
    passage, before = found
    if before:
        return f"- After “{before[-60:]}”: {passage}"
    return f"- {passage}"


def _media_type(package: Package) -> str:
    """Templates, and files with macros, have types of their own."""
    types = package.read(INDEX).decode(errors="ignore").replace("\0", "")
    found: str = _MAIN_TYPE.findall(types)[0]
    return f"{found}.12" if "macroEnabled" in found else found
