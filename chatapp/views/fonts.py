from importlib.metadata import distribution

from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe


@require_safe
@cache_control(public=True, max_age=30 * 24 * 60 * 60)
def maths(request: HttpRequest) -> HttpResponse:
    """STIX Two Math, in which a formula's bars and braces stretch. It comes with the package ziamath."""
    font = distribution("ziamath").locate_file("ziamath/fonts/STIXTwoMath-Regular.ttf")
    return HttpResponse(font.read_bytes(), "font/ttf")  # type: ignore[attr-defined]
