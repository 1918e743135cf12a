"""Having a Word, Excel or PowerPoint file converted to text, once, when it is uploaded.

A child process does it, so that a converter which crashes, hangs or fills its memory harms nobody.
"""

import json
import logging
import subprocess
import sys
import threading
from pathlib import Path

from chatapp.claude.media import TEXT, Media, Unusable
from tools.files import hash_of

logger = logging.getLogger(__name__)

MOST_SECONDS = 60
_CHILD = [sys.executable, "-m", "chatapp.files.office"]
_PACKAGES = Path(__file__).parents[2]
_places = threading.Semaphore(4)  # Bounds the memory that conversions take together.


def converted(data: bytes, kind: str) -> tuple[Media, str]:
    """The file with its text stored beside it, and that text. `kind` is docx, xlsx or pptx."""
    line, _, text = _output(data, kind).partition(b"\n")
    about = json.loads(line)
    if "refused" in about:
        raise Unusable(about["refused"])
    details = {"size": len(text), "uploaded_size": len(data), "uploaded_type": about["media_type"]}
    details |= {"text_hash": hash_of(text), "leaves_out": about["leaves_out"]}
    details |= {key: about[key] for key in ("hidden", "missed") if about[key]}
    return Media(data, TEXT, details=details, other_forms=(text,)), text.decode()


def _output(data: bytes, kind: str) -> bytes:
    try:
        with _places:
            child = subprocess.run(
                [*_CHILD, kind], input=data, capture_output=True, cwd=_PACKAGES, timeout=MOST_SECONDS
            )
    except subprocess.TimeoutExpired:
        raise Unusable("office_too_slow") from None
    if child.stderr or child.returncode:
        said = child.stderr[-500:].decode(errors="replace")
        logger.info("The %s converter ended with status %d, and said %r", kind, child.returncode, said)
    if child.returncode:
        raise Unusable("converter_crashed")
    return child.stdout
