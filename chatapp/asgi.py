"""The ASGI application: Django for pages and the API, and one socket for each open conversation."""

import os
from typing import Any

from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "chatapp.settings")
pages = get_asgi_application()

# These import models, so Django must be set up first.
from channels.auth import AuthMiddlewareStack  # noqa: E402
from channels.routing import ProtocolTypeRouter, URLRouter  # noqa: E402
from channels.security.websocket import WebsocketDenier  # noqa: E402
from django.urls import path, re_path  # noqa: E402

from chatapp.live.consumer import ConversationConsumer  # noqa: E402
from chatapp.server import runtime  # noqa: E402
from chatapp.server.crowds import Crowds  # noqa: E402


async def conversation_socket(scope: Any, receive: Any, send: Any) -> None:
    await ConversationConsumer(runtime.current().hub)(scope, receive, send)


async def http(scope: Any, receive: Any, send: Any) -> None:
    """Django keeps a thread for each request until it ends. The API's may wait for hours, and get none."""
    if scope["path"].startswith("/api/"):
        await pages.handle(scope, receive, send)
    else:
        await pages(scope, receive, send)


sockets: list[Any] = [
    path("ws/c/<uuid:id>/", conversation_socket),  # type: ignore[arg-type]
    re_path("", WebsocketDenier.as_asgi()),  # type: ignore[arg-type]
]
application = ProtocolTypeRouter({"http": Crowds(http), "websocket": AuthMiddlewareStack(URLRouter(sockets))})
