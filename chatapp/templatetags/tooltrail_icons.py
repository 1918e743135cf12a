"""Line icons on a grid of 16 by 16. An icon is decoration: its control has a name of its own."""

from functools import cache

from django import template
from django.utils.html import format_html

register = template.Library()

_RING = "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2"
_PATHS = {
    "attach": "m13 7.5-5 5a3.2 3.2 0 0 1-4.5-4.5l5-5a2.1 2.1 0 0 1 3 3l-5 5a1 1 0 0 1-1.5-1.5l4.5-4.5",
    "braces": "M6 2.5C3 2.5 5.5 8 2.5 8c3 0 .5 5.5 3.5 5.5m4-11c3 0 .5 5.5 3.5 5.5-3 0-.5 5.5-3.5 5.5",
    "check": "m3 8.5 3.2 3.2L13 4.5",
    "close": "m4 4 8 8m0-8-8 8",
    "copy": "M5.5 5.5h8v8h-8zM10.5 3V2.5h-8v8H3",
    "denied": f"{_RING}M4 12l8-8",
    "down": "M8 3v10M4 9l4 4 4-4",
    "download": "M8 2v8M4.5 7 8 10.5 11.5 7M3 13.5h10",
    "edit": "m10.5 3 2.5 2.5L5.5 13H3v-2.5z",
    "expand": "M9 3h4v4M7 13H3V9M13 3 3 13",
    "file": "M3.5 1.5H9L12.5 5v9.5h-9zM9 1.5V5h3.5",
    "inspect": "M2 4h7M5 8h9M3.5 12h6",
    "more": "M3 8h.5M7.75 8h.5M12.5 8h.5",
    "next": "m6 3.5 4.5 4.5L6 12.5",
    "pause": "M5.5 3v10m5-10v10",
    "play": "M4.5 2.5v11l8.5-5.5z",
    "plus": "M8 3v10M3 8h10",
    "previous": "M10 3.5 5.5 8l4.5 4.5",
    "question": f"{_RING}M6.3 6.5a1.7 1.7 0 1 1 1.7 1.8v.5M8 11v.1",
    "redo": "M13 8a5 5 0 1 1-1.7-3.75L13 6m0-3.5V6H9.5",
    "ring": _RING,
    "search": "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9m3.3 7.8 3.2 3.2",
    "share": "M8 10V2M5 4.5l3-3 3 3M3 8v5.5h10V8",
    "sidebar": "M2.5 3h11v10h-11zM6 3v10",
    "spinner": "M8 2a6 6 0 1 0 6 6",
    "stop": "M4.5 4.5h7v7h-7z",
    "thumb": "M5 7v6.5H2.5V7zl2.5-4.5c1.5 0 1.8 1 1.5 2L8.5 6.5H13l.5 1-1.3 5-1 1H5",
    "tools": "M2 5h12M2 11h12M6 3v4m4 2v4",
    "up": "M8 13V3M4 7l4-4 4 4",
    "warning": f"{_RING}M8 5v3.5M8 11v.1",
    "widen": "M2 8h12M4.5 5.5 2 8l2.5 2.5m7-5L14 8l-2.5 2.5",
}


@register.simple_tag
@cache
def icon(name: str) -> str:
    return format_html(
        '<svg class="icon icon-{}" viewBox="0 0 16 16" aria-hidden="true"><path d="{}"/></svg>',
        name,
        _PATHS[name],
    )
