from django.conf import settings
from django.http import HttpRequest


def public_url(request: HttpRequest, path: str) -> str:
    """An address to hand to someone else, even if this request came by a loopback name."""
    return f"{settings.TOOLTRAIL_URL}{path}" if settings.TOOLTRAIL_URL else request.build_absolute_uri(path)
