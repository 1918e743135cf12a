"""Our ES modules and styles among a site's static files, which may have hashed names or another host."""

import base64
import hashlib
import json
import re
from functools import cache
from urllib.parse import urljoin, urlsplit

from django.templatetags.static import static

from chatapp.folders import ROOT

_FOLDER = "tooltrail/js"
_IMPORT = re.compile(r'^import .*?"\./(.+?)";', re.MULTILINE | re.DOTALL)


def address_of(name: str) -> str:
    return static(f"{_FOLDER}/{name}")


@cache
def with_imports(entry_point: str) -> list[str]:
    names = [entry_point]
    for each in names:
        source = (ROOT / f"static/{_FOLDER}/{each}").read_text(encoding="utf-8")
        for imported in _IMPORT.findall(source):
            if imported not in names:
                names.append(imported)
    return names


@cache
def import_map() -> str:
    """Modules import each other by their plain names. This leads from those to hashed ones. Else blank."""
    renamed = {}
    for file in sorted((ROOT / "static" / _FOLDER).glob("*.js")):
        address = address_of(file.name).partition("?")[0]
        if not address.endswith(f"/{file.name}"):
            renamed[urljoin(address, file.name)] = address
    return json.dumps({"imports": renamed}) if renamed else ""


@cache
def directives() -> dict[str, list[str]]:
    """What a Content-Security-Policy must allow for them."""
    sources = ["'self'"]
    address = urlsplit(static("tooltrail/icon.svg"))
    if address.netloc:
        sources.append(f"{address.scheme}://{address.netloc}".removeprefix("://"))
    allowed = {"script-src": sources, "style-src": sources, "img-src": sources}
    if import_map():
        digest = base64.b64encode(hashlib.sha256(import_map().encode()).digest()).decode()
        allowed["script-src"] = [*sources, f"'sha256-{digest}'"]
    return allowed
