"""Search a folder of Markdown and PDF files, and let Claude cite what is found.

To use it in your site, copy this file, change the first two constants, and name it in TOOLTRAIL_TOOLS.
"""

import math
import re
from collections import defaultdict
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote

from django.conf import settings
from pypdf import PdfReader
from pypdf.errors import PyPdfError

from tools import Source, tool

FOLDER = Path(__file__).parents[1] / "handbook"
ADDRESS = f"{settings.SITE_URL}/handbook/"  # Where staff can open the files.
MOST_FOUND = 5


def files() -> dict[str, Path]:
    """By their paths within the folder."""
    found = [path for path in FOLDER.rglob("[!.]*") if path.suffix.lower() in (".md", ".pdf")]
    return {path.relative_to(FOLDER).as_posix(): path for path in sorted(found)}


@tool(read_only=True, permission="desk.view_ticket")
def search_handbook(words: str) -> list[Source] | str:
    """Search the staff handbook for its rules on returns, refunds and deliveries. Use it before you decide
    on a ticket. Give a few words that the passage would hold. It returns the best passages, for you to cite.
    """
    passages = [each for name, path in files().items() for each in _read(name, path, path.stat().st_mtime)]
    scores: dict[Source, float] = defaultdict(float)
    for stem in _stems(words):
        having = [source for source, stems in passages if stem in stems]
        for source in having:
            scores[source] += math.log(1 + len(passages) / len(having))  # A rare word says more.
    return sorted(scores, key=lambda each: -scores[each])[:MOST_FOUND] or "No passage has any of those words."


@lru_cache(maxsize=10_000)
def _read(name: str, path: Path, changed_at: float) -> list[tuple[Source, set[str]]]:
    """Each section of a Markdown file, or each page of a PDF, with its words."""
    title = path.stem.replace("-", " ").capitalize()
    url = ADDRESS + quote(name)
    if path.suffix.lower() == ".pdf":
        try:
            pages = [page.extract_text() for page in PdfReader(path).pages]
        except PyPdfError as error:
            raise ValueError(f"The handbook's file {name} can't be read: {error}") from error
        sources = [Source(text, f"{title}, page {n}", f"{url}#page={n}") for n, text in enumerate(pages, 1)]
    else:
        sections = re.split(r"\n(?=#+ )", path.read_text(encoding="utf-8-sig", errors="replace"))
        sources = [Source(section, title, url) for section in sections]
    return [(each, _stems(f"{title} {each.text}")) for each in sources if each.text.strip()]


def _stems(text: str) -> set[str]:
    """The first five letters of each word, so that "refunded" finds "refunds"."""
    return {word[:5] for word in re.findall(r"\w+", text.casefold())}
