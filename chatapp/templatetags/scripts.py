import re
from functools import cache

from django import template
from django.templatetags.static import static
from django.utils.html import format_html, format_html_join

from chatapp.environment import ROOT

register = template.Library()

_IMPORT = re.compile(r'^import .*?"\./(.+?)";', re.MULTILINE | re.DOTALL)


@register.simple_tag
@cache
def script(name: str) -> str:
    """Load an entry point and all its imports at once, before the page shows, so that no click is lost."""
    names = [name]
    for each in names:
        source = (ROOT / f"static/js/{each}").read_text(encoding="utf-8")
        for imported in _IMPORT.findall(source):
            if imported not in names:
                names.append(imported)
    preloads = format_html_join(
        "", '<link rel="modulepreload" href="{}">', ([static(f"js/{n}")] for n in names[1:])
    )
    return format_html(
        '<script type="module" blocking="render" src="{}"></script>{}', static(f"js/{name}"), preloads
    )
