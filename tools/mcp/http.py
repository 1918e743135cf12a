"""Streamable HTTP and SSE, with what the SDK doesn't tell its caller: the status that each request got."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import httpx2
from mcp.client.oauth import AuthorizationRequiredError, Challenge, OAuthError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client

from tools.masking import Mask
from tools.mcp.config import ServerConfig

LARGEST_EVENT_BYTES = 64 * 2**20  # The SDK's own limit, 1 MB, is less than a screenshot.
COURTESY_SECONDS = 5  # For an error's body, a notification, and ending a session.
# Below 500, these alone may follow work: See Other, and two ways in which a gateway says that it gave up.
_AMBIGUOUS_STATUSES = (303, 408, 499)


@dataclass
class Delivery:
    """What HTTP showed of one MCP request. On stdio it stays blank, which proves nothing."""

    status: int = 0
    description: str = ""  # Of a response that isn't MCP's: "HTTP 429 Too Many Requests".
    body: str = ""
    had_session: bool = False
    could_not_connect: bool = False
    was_accepted: bool = False  # One request can take several POSTs. This is true if any may have run.
    challenge: dict[str, str] | None = None  # Set if the server wants a token, or one with more scopes.

    @property
    def never_left(self) -> bool:
        return self.could_not_connect and not self.was_accepted

    @property
    def was_refused(self) -> bool:
        return bool(self.status) and not self.was_accepted

    def record(self, response: httpx2.Response, is_sse: bool) -> None:
        status = self.status = response.status_code
        self.had_session = MCP_SESSION_ID in response.request.headers
        self.was_accepted |= not 300 <= status < 500 or status in _AMBIGUOUS_STATUSES
        media_type = _media_type(response)
        challenge = Challenge.from_response(response, "")
        self.challenge = challenge.params if challenge else None
        if status == 202 and is_sse:  # The server will answer on its event stream.
            return
        if status != 200:
            self.description = f"HTTP {status} {httpx2.codes.get_reason_phrase(status)}".strip()
        elif media_type not in ("application/json", "text/event-stream"):
            self.description = f"HTTP 200 with {media_type or 'no content type'}, which is not MCP"
        wait = response.headers.get("retry-after")
        if self.description and wait:
            self.description += f" (Retry-After: {wait})"


_delivery: ContextVar[Delivery | None] = ContextVar("delivery", default=None)
_mask: ContextVar[Mask | None] = ContextVar("mask", default=None)


@contextlib.contextmanager
def observed() -> Iterator[Delivery]:
    """Records the POSTs made for the requests in this block. The SDK sends each in its caller's context."""
    delivery = Delivery()
    token = _delivery.set(delivery)
    try:
        yield delivery
    finally:
        _delivery.reset(token)


@contextlib.contextmanager
def noting_tokens(mask: Mask) -> Iterator[None]:
    """Adds each token that is sent in this block to `mask`. The SDK may refresh one at any request."""
    reset = _mask.set(mask)
    try:
        yield
    finally:
        _mask.reset(reset)


async def _note_token(request: httpx2.Request) -> None:
    if mask := _mask.get():
        mask.add(request.headers.get("authorization", "").split()[-1:])


class _ObservedClient(httpx2.AsyncClient):
    is_sse = False

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        delivery = _delivery.get()
        # The SDK sends nothing else until a notification, such as a cancellation, has been taken.
        if request.method == "DELETE" or request.extensions.get("mcp.message_kind", "request") != "request":
            request.extensions["timeout"] = httpx2.Timeout(COURTESY_SECONDS).as_dict()
        if delivery is None or not (request.method == "POST" or self.is_sse):
            return await super().send(request, **options)
        delivery.status = 0
        delivery.description = ""
        delivery.body = ""
        delivery.challenge = None
        try:
            response = await super().send(request, **options)
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError):
            delivery.could_not_connect = True
            raise
        except OAuthError as error:  # There was no token to send, or the server refused it.
            delivery.status = 401
            if isinstance(error, AuthorizationRequiredError):
                delivery.challenge = error.challenge.params if error.challenge else {}
            raise
        delivery.record(response, self.is_sse)
        if response.is_error and _media_type(response) in ("application/json", "text/plain"):
            with contextlib.suppress(TimeoutError, httpx2.RequestError):
                async with asyncio.timeout(COURTESY_SECONDS):
                    delivery.body = (await response.aread()).decode(errors="replace")
        return response


class _SseClient(_ObservedClient):
    """The SDK would leave a call waiting after a failed POST, and tell nobody that the stream has ended."""

    is_sse = True
    on_end: Callable[[], None]

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if request.method == "GET":
            response = await super().send(request, **options)
            response.stream = _Watched(response.stream, self.on_end)
            return response
        # OAuthError is the one public error for which the SDK fails a single request.
        try:
            response = await super().send(request, **options)
        except httpx2.RequestError as error:
            raise OAuthError(f"The connection failed: {type(error).__name__}") from error
        if response.is_error:
            raise OAuthError(f"HTTP {response.status_code}")
        return response


class _Watched(httpx2.AsyncByteStream):
    def __init__(self, stream: Any, on_end: Callable[[], None]) -> None:
        self._stream = stream
        self._on_end = on_end

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with contextlib.suppress(httpx2.RequestError):
            async for chunk in self._stream:
                yield chunk
        self._on_end()

    async def aclose(self) -> None:
        await self._stream.aclose()


def sse_transport(config: ServerConfig, auth: httpx2.Auth | None, on_end: Callable[[], None]) -> Any:
    def client(*_: Any, **__: Any) -> httpx2.AsyncClient:
        made = _SseClient(**_options(config, auth))
        made.on_end = on_end
        return made

    return sse_client(config.url, httpx_client_factory=client, max_sse_event_size=LARGEST_EVENT_BYTES)


def _options(config: ServerConfig, auth: httpx2.Auth | None) -> dict[str, Any]:
    # Each call in flight holds a connection. Node and uvicorn close an idle one after 5 s, and a call
    # sent at that moment would have an unknown outcome, so idle connections are given up sooner here.
    limits = httpx2.Limits(max_connections=None, keepalive_expiry=2)
    timeout = httpx2.Timeout(30, connect=10, read=None)
    hooks = {"request": [_note_token]}
    return {
        "headers": config.headers,
        "auth": auth,
        "timeout": timeout,
        "limits": limits,
        "event_hooks": hooks,
    }


@contextlib.asynccontextmanager
async def transport(config: ServerConfig, auth: httpx2.Auth | None) -> AsyncIterator[Any]:
    async with (
        _ObservedClient(**_options(config, auth)) as client,
        streamable_http_client(
            config.url,
            http_client=client,
            max_sse_event_size=LARGEST_EVENT_BYTES,
            keep_open_on_network_error=True,
        ) as streams,
    ):
        yield streams


def _media_type(response: httpx2.Response) -> str:
    return str(response.headers.get("content-type", "")).partition(";")[0].strip().lower()
