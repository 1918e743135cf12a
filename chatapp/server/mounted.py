"""The ASGI application around a site's. It takes Tooltrail's socket, and starts and drains the runtime."""

import re
from functools import cache
from typing import Any
from urllib.parse import unquote
from uuid import UUID

from django.conf import settings
from django.urls import get_script_prefix, reverse
from django.urls.converters import UUIDConverter
from django.utils import translation

from chatapp.conf import is_standalone
from chatapp.live.consumer import ConversationConsumer
from chatapp.server import runtime
from chatapp.server.crowds import Application, Crowds

_SOCKET = re.compile(f"/ws/c/({UUIDConverter.regex})/")
_CHAT_PAGE = re.compile("/$|/c/|/panel/")


class Mounted:
    def __init__(self, site: Application) -> None:
        self._site = site
        self._crowds = Crowds(site)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] == "lifespan":
            await self._lifespan(scope, receive, send)
            return
        running = runtime.current()  # Daphne sends no lifespan events.
        path = own_path(scope)
        socket = _SOCKET.fullmatch(path)
        if scope["type"] == "http":
            if _CHAT_PAGE.match(path) and not is_standalone():  # That server lists them before it listens.
                await running.until_tools_are_listed()
            await self._crowds.serve(path, scope, receive, send)
        elif socket:
            await ConversationConsumer(running.hub, UUID(socket[1]))(scope, receive, send)
        else:
            await self._site(scope, receive, send)

    async def _lifespan(self, scope: Any, receive: Any, send: Any) -> None:
        """The site's application hears each event after us, if it takes them."""
        heard = []

        async def hear() -> Any:
            event = await receive()
            heard.append(event["type"])
            if event["type"] == "lifespan.startup":
                runtime.current()
            else:
                await runtime.current().stop()
            return event

        try:
            await self._site(scope, hear, send)
        except Exception:  # That is how an application says that it takes none, as Django's does.
            if heard:
                raise
        while "lifespan.shutdown" not in heard:
            event = await hear()
            await send({"type": f"{event['type']}.complete"})


def own_path(scope: Any) -> str:
    """The part of the path below Tooltrail's prefix, such as "/api/ag-ui". Blank for any other path."""
    script_name = settings.FORCE_SCRIPT_NAME or scope.get("root_path", "")
    path: str = scope.get("path", "").removeprefix(script_name.rstrip("/"))
    prefix = _prefix(translation.get_language_from_path(path) or settings.LANGUAGE_CODE)
    if path.startswith(prefix):
        return f"/{path.removeprefix(prefix)}"
    return ""


@cache
def _prefix(language: str) -> str:
    """Under `i18n_patterns`, each language has its own."""
    with translation.override(language):
        address = unquote(reverse("tooltrail:new-conversation"))
    return f"/{address.removeprefix(get_script_prefix())}"
