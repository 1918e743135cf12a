from django import template
from django.utils.html import format_html, format_html_join
from django.utils.safestring import mark_safe

from chatapp.render import scripts

register = template.Library()


@register.simple_tag
def script(name: str) -> str:
    """Load an entry point and all its imports at once, before the page shows, so that no click is lost."""
    entry_point, *imported = map(scripts.address_of, scripts.with_imports(name))
    import_map = ""
    if scripts.import_map():
        import_map = format_html('<script type="importmap">{}</script>', mark_safe(scripts.import_map()))
    preloads = format_html_join("", '<link rel="modulepreload" href="{}">', ([each] for each in imported))
    return format_html(
        '{}<script type="module" blocking="render" src="{}"></script>{}', import_map, entry_point, preloads
    )
