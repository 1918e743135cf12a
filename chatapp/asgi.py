"""The standalone server's ASGI application."""

import os
from typing import Any

from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "chatapp.settings")
pages = get_asgi_application()

# These import models, so Django must be set up first.
from channels.routing import ProtocolTypeRouter  # noqa: E402
from channels.security.websocket import WebsocketDenier  # noqa: E402

from chatapp.routing import mount  # noqa: E402
from chatapp.server.mounted import own_path  # noqa: E402


async def http(scope: Any, receive: Any, send: Any) -> None:
    """Django keeps a thread for each request until it ends. The API's may wait for hours, and get none.

    They then share one thread for what isn't async, which holds only because all our middleware is.
    """
    if own_path(scope).startswith("/api/"):
        await pages.handle(scope, receive, send)
    else:
        await pages(scope, receive, send)


application = mount(ProtocolTypeRouter({"http": http, "websocket": WebsocketDenier.as_asgi()}))
