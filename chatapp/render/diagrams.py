"""Mermaid diagrams as images. A transcript holds only each one's address, so it never waits for a drawing.

The address holds the source itself, signed. So any node can draw it, for a share's reader too, and it tells
nobody more than they had.
"""

import html
import subprocess
import sys
from functools import lru_cache
from pathlib import Path

from django.core import signing
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext as _

LONGEST_SOURCE = 20_000
LONGEST_TOKEN = 4_000  # Proxies refuse longer addresses.
MOST_SECONDS = 5
MOST_BYTES = 2**20
_CHILD = Path(__file__).with_name("diagram_process.py")
_SALT = "diagram"


def figure(escaped: str) -> str:
    source = html.unescape(escaped)
    token = token_for(source)
    picture = token and format_html(
        '<div tabindex="0"><img src="{}" alt="{}" loading="lazy"></div>',
        reverse("diagram", args=[token]),
        _("Diagram. Its source follows as text."),
    )
    return format_html(
        '<figure class="code diagram"{}><figcaption><span>mermaid</span><button type="button" data-copy>{}'
        '</button></figcaption>{}<p>{}</p><details{}><summary>{}</summary><pre tabindex="0"><code>{}</code>'
        "</pre></details></figure>",
        "" if token else " data-undrawn",
        _("Copy"),
        picture,
        _("This diagram can't be drawn."),
        "" if token else " open",
        _("Diagram source"),
        source,
    )


def token_for(source: str) -> str:
    """Empty if the source is too long."""
    if len(source) > LONGEST_SOURCE:
        return ""
    token = signing.Signer(salt=_SALT).sign_object(source, compress=True)
    return token if len(token) <= LONGEST_TOKEN else ""


def source_in(token: str) -> str:
    """Raises `BadSignature` unless this server made the token."""
    return str(signing.Signer(salt=_SALT).unsign_object(token))


@lru_cache(maxsize=64)
def draw(source: str) -> bytes | None:
    """SVG, or None if the source is wrong. A timeout is raised and so not kept: the machine may be busy."""
    child = subprocess.run(
        [sys.executable, "-P", _CHILD], input=source.encode(), capture_output=True, timeout=MOST_SECONDS
    )
    return child.stdout if child.returncode == 0 and len(child.stdout) <= MOST_BYTES else None
