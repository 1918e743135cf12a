"""Reads a file from standard input, and writes a line of JSON about it, followed by its text.

The JSON is {"media_type", "leaves_out"}, or {"refused": a code of `Unusable`}.
"""

import contextlib
import io
import json
import os
import re
import sys
import traceback
from zipfile import ZipFile

MOST_MEMORY = 1_500_000_000
MOST_UNPACKED = 300_000_000
MOST_CHARACTERS = 50_000_000
_MAIN_TYPE = re.compile(r"""ContentType=["'](application/vnd\.[\w.-]+)\.main\+xml""")
_NOT_TEXT = {
    "pictures and other media": re.compile(r"(^|/)media/[^/]+$"),
    "charts": re.compile(r"/charts/chart[^/]*\.xml$"),
    "diagrams": re.compile(r"/diagrams/data[^/]*\.xml$"),
    "embedded files": re.compile(r"/embeddings/[^/]+$|^word/afchunk"),
}


def _convert(data: bytes, kind: str) -> tuple[dict[str, object], str]:
    archive = ZipFile(io.BytesIO(data))
    if any(part.flag_bits & 1 for part in archive.infolist()):
        return {"refused": "encrypted_office"}, ""
    if sum(part.file_size for part in archive.infolist()) > MOST_UNPACKED:
        return {"refused": "office_unpacks_too_large"}, ""
    # A converter may pass over a damaged part. This also catches one that is larger than it claims.
    if archive.testzip():
        return {"refused": "damaged_office"}, ""
    text = _text(archive, data, kind)
    if len(text) > MOST_CHARACTERS:
        return {"refused": "office_too_large"}, ""
    if not text.strip():
        return {"refused": "office_without_text"}, ""
    counts = {name: sum(map(bool, map(path.search, archive.namelist()))) for name, path in _NOT_TEXT.items()}
    left_out = ", ".join(f"{name} ({count})" for name, count in counts.items() if count)
    mark = f" Left out, except for any words of theirs below: {left_out}." if left_out else ""
    about = {"media_type": _media_type(archive), "leaves_out": bool(left_out)}
    return about, f"[This {kind.upper()} file was converted to text.{mark}]\n\n{text}"


def _text(archive: ZipFile, data: bytes, kind: str) -> str:
    if kind == "xlsx":
        from chatapp.claude.office import sheets

        return sheets.as_text(archive, data)
    from chatapp.claude.office import prose

    return prose.as_text(archive, data, "docx" if kind == "docx" else "pptx")


def _media_type(archive: ZipFile) -> str:
    """Templates, and files with macros, have types of their own."""
    types = archive.read("[Content_Types].xml").decode(errors="ignore").replace("\0", "")
    found: str = _MAIN_TYPE.findall(types)[0]
    return f"{found}.12" if "macroEnabled" in found else found


def _limit_this_process() -> None:
    if sys.platform != "win32":
        import resource

        os.nice(10)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with contextlib.suppress(ValueError, OSError):  # macOS refuses it, and so does a lower hard limit.
            resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))


def _main(kind: str) -> None:
    _limit_this_process()
    try:
        about, text = _convert(sys.stdin.buffer.read(), kind)
    except MemoryError:
        about, text = {"refused": "office_too_large"}, ""
    except ImportError:
        raise
    except Exception:  # The libraries raise many kinds for a damaged file.
        traceback.print_exc()
        about, text = {"refused": "damaged_office"}, ""
    sys.stdout.buffer.write(f"{json.dumps(about)}\n{text}".replace("\0", "\ufffd").encode())


if __name__ == "__main__":
    _main(sys.argv[1])
