"""The socket of one tab. Frames that come in become actions, and its feed supplies what goes out."""

import asyncio
import io
import logging
from fnmatch import fnmatch
from typing import Any
from urllib.parse import unquote
from uuid import UUID

from channels.generic.websocket import AsyncWebsocketConsumer
from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.core.handlers.asgi import ASGIRequest
from django.db import Error
from django.http import HttpRequest
from django.utils import translation
from django.utils.translation import gettext as _
from pydantic import ValidationError

from chatapp.claude.blocks import to_json
from chatapp.conf import config
from chatapp.conversations.repeats import MayRepeat
from chatapp.db import full_disk, thread_pools
from chatapp.errors import Refused
from chatapp.live import frames, parsing
from chatapp.live.hub import Hub
from chatapp.live.logins import Login, in_session, still_valid, token_for
from chatapp.live.outgoing import Ack, AckFields, Answer, Outgoing
from chatapp.live.tab import BROKEN, Tab
from chatapp.models import Conversation
from chatapp.models.storage import NotStored
from chatapp.render.http import number_in
from chatapp.runs import notices
from chatapp.runs.supervisor import spawn
from chatapp.toolbox.options import TIME_ZONE_COOKIE
from chatapp.users import User
from tools.text import clean, shorten

logger = logging.getLogger(__name__)

# Many clients, and Daphne itself, refuse a message over 1 MiB. A character takes up to 4 bytes.
LONGEST_FRAME = 200_000


class ConversationConsumer(AsyncWebsocketConsumer):
    channel_layer_alias = "none"  # Tabs are fed by the hub, with no queue for each socket.

    def __init__(self, hub: Hub, conversation_id: UUID) -> None:
        super().__init__()
        self.conversation_id = conversation_id
        self.hub = hub
        self.feeding: asyncio.Task[None] | None = None

    async def connect(self) -> None:
        conversation_id = self.conversation_id
        request = as_request(self.scope)
        found = await _signed_in(request)
        if not found:
            await self.close()
            return
        user, self.login = found
        if await thread_pools.read(
            Conversation.objects.filter(pk=conversation_id).exclude(owner=user).exists
        ):
            await self.close()
            return
        await self.accept()
        time_zone = unquote(request.COOKIES.get(TIME_ZONE_COOKIE, ""))
        self.sender = frames.Sender(user, conversation_id, time_zone, is_chatting=True)
        self.language = language_of(request)
        self.sending = asyncio.Lock()
        since = number_in(request.GET.get("since"))
        tab = Tab(conversation_id, self.login, self.language, since, in_panel="panel" in request.GET)
        self.feeding = spawn(self.keep_feeding(tab))

    async def __call__(self, *args: Any) -> None:
        try:
            await super().__call__(*args)
        finally:  # Unlike disconnect(), this also runs when the consumer fails or is cancelled.
            if self.feeding:
                self.feeding.cancel()
                await asyncio.wait([self.feeding])

    async def keep_feeding(self, tab: Tab) -> None:
        try:
            async with self.hub.feeding(tab):
                code = await tab.run(self.send_frame)
        except Exception:
            logger.exception("conversation=%s can't be sent to a tab", tab.conversation_id)
            code = BROKEN
        await self.close(code)

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        await self.send_frame(await thread_pools.write(self.answer, text_data or ""))

    def answer(self, text: str) -> Answer:
        with translation.override(self.language):
            try:
                frame = frames.FRAMES.validate_python(parsing.parse(text))
            except ValidationError as error:
                faults = "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
                return {"type": "error", "message": _("Malformed frame. %s") % shorten(faults, 500)}
            except parsing.TooManyValues as error:
                return {"type": "error", "message": _("Malformed frame. %s") % error}
            except (ValueError, RecursionError):
                return {"type": "error", "message": _("Malformed frame. It must be JSON text.")}
            id_ = str(frame.id) if frame.id else None
            try:
                if not still_valid([self.login]):
                    raise Refused(_("You are signed out."))
                return Ack(type="ack", id=id_, **(frame.perform(self.sender) or AckFields()))
            except MayRepeat as refusal:
                return {"type": "error", "id": id_, "message": str(refusal), "already_ran": refusal.call_ids}
            except Refused as refusal:
                return {"type": "error", "id": id_, "message": clean(str(refusal))}
            except Conversation.DoesNotExist:  # It was deleted a moment ago.
                return {"type": "error", "id": id_, "message": _("This conversation doesn't exist.")}
            except (Error, NotStored) as error:
                logger.exception("conversation=%s can't store a %s", self.sender.conversation_id, frame.type)
                thread_pools.reconnect()
                message = _("That wasn't saved: the database refused a write.")
                if cause := full_disk.cause_of(error) or getattr(error, "strerror", ""):
                    message = _("The server couldn't store it (%s). Tell an admin.") % cause
                return {"type": "error", "id": id_, "message": message}

    async def send_frame(self, frame: Outgoing) -> None:
        if frame["type"] in ("done", "asleep", "waiting") and config().mail:
            await thread_pools.write(notices.seen, self.login.user_id, self.conversation_id)
        text = to_json(frame)
        async with self.sending:
            if len(text) <= LONGEST_FRAME:
                await self.send(text)
                return
            for start in range(0, len(text), LONGEST_FRAME):
                end = start + LONGEST_FRAME
                await self.send(to_json({"type": "part", "text": text[start:end], "last": end >= len(text)}))


def as_request(scope: Any) -> HttpRequest:
    """For its headers, cookies and query."""
    scheme = "https" if scope.get("scheme") in ("https", "wss") else "http"
    return ASGIRequest({**scope, "method": "GET", "scheme": scheme}, io.BytesIO())


async def _signed_in(request: HttpRequest) -> tuple[User, Login] | None:
    """Another site can make a browser send its cookie, but no token. So only a cookie needs our origin."""
    scheme, _space, secret = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer" and (token := await token_for(secret)):
        return token.user, Login(token.user_id, token_id=token.pk)
    if is_from_our_origin(request):
        return await thread_pools.read(in_session, request)
    return None


def is_from_our_origin(request: HttpRequest) -> bool:
    """Scheme, host and port must all be ours: another port of this host is another site."""
    origin = request.headers.get("Origin")
    named = [config().origin, *settings.CSRF_TRUSTED_ORIGINS]
    if origin and origin in named:
        return True
    try:
        host = request.get_host()
    except DisallowedHost:
        return False
    # A proxy may not say that it has ended TLS. The site then trusts its own https address, for its forms.
    is_secure = request.is_secure() or any(fnmatch(f"https://{host}", each) for each in named)
    return origin == (f"https://{host}" if is_secure else f"http://{host}")


def language_of(request: HttpRequest) -> str:
    """A page names its own, which the site has chosen in its own way."""
    try:
        return translation.get_supported_language_variant(request.GET.get("language", ""))
    except LookupError:
        return translation.get_language_from_request(request)
