"""One session with a server, from its handshake to its end."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import httpx2
import mcp
from mcp.shared.exceptions import ConnectionClosedError

from tools.context import ToolContext
from tools.mcp import http, listing, malformed_answers, questions, stdio
from tools.mcp.config import ServerConfig
from tools.mcp.definitions import RemoteTool
from tools.mcp.failures import RequestError
from tools.text import clean, shorten

CONNECT_SECONDS = 120  # The first start of an npx or uvx server downloads it.
LONGEST_INSTRUCTIONS = 20_000
_EXITED = "Its process ended."


class Session:
    """Takes requests while `is_open`. After `end`, it closes once those in flight have their answers."""

    _client: mcp.Client

    def __init__(self, config: ServerConfig, on_change: Callable[[], None], auth: httpx2.Auth | None) -> None:
        self.is_open = False
        self.has_tried = asyncio.Event()
        self.has_expired = False
        self.instructions = ""
        self.requests = 0  # In flight.
        self.challenge: dict[str, str] | None = None  # Set if the handshake or a listing wanted a token.
        self._config = config
        self._auth = auth
        self._is_sse = config.is_sse
        self._questions = questions.LiveQuestions(config.name)
        self._on_change = on_change  # Its tools have changed, or it has ended.
        self._output = stdio.Output(config)
        self._reason = ""
        self._may_close = asyncio.Event()

    @property
    def error(self) -> str:
        """Why it ended. A child's last lines are whole only once `run` has returned."""
        printed = str(self._output)
        return f"{self._reason}\n{printed}" if printed else self._reason

    async def run(self) -> None:
        """The SDK's client must be entered and left in this one task."""
        try:
            try:
                await self._hold("legacy" if self._is_sse else "auto")
            except RequestError as failure:
                if self.has_tried.is_set():  # It was open, so the handshake is not at fault.
                    raise
                if not self._is_sse and failure.delivery.status in (404, 405):
                    return await self._try_sse(failure)
                if not self._child_exited(failure):
                    raise
                # Some older servers exit if the first request is anything but `initialize`.
                self._output = stdio.Output(self._config)
                await self._hold("legacy")
        except RequestError as failure:
            self.challenge = failure.delivery.challenge
            self.end(self._why_ended(failure))
        finally:
            self.is_open = False
            self.has_tried.set()

    def end(self, reason: str) -> None:
        self.is_open = False
        self._reason = self._reason or reason
        self._close_if_idle()
        self._on_change()

    async def list_tools(self) -> list[RemoteTool]:
        try:
            with self._request():
                return await listing.list_tools(self._client, self._config.name)
        except RequestError as failure:
            self.challenge = failure.delivery.challenge
            # The specification says 404 for a session that the server has forgotten. Many servers say 400.
            if failure.refused_session(400, 404):
                self._expire(failure)
            raise

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: ToolContext
    ) -> mcp.types.CallToolResult | questions.InputRequired:
        async def on_progress(progress: float, total: float | None, message: str | None) -> None:
            amount = f"{progress:g} / {total:g}" if total else f"{progress:g}"
            context.progress(f"{message} ({amount})" if message else amount)

        try:
            with self._request(), self._questions.during(context):
                return await questions.call_tool(self._client, name, arguments, context, on_progress)
        except RequestError as failure:
            if failure.refused_session(404):
                self._expire(failure)
            elif failure.refused_session(400) and self.is_open:
                with contextlib.suppress(RequestError):
                    await self.list_tools()  # Shows whether the 400 was about the call or the session.
            raise

    async def _try_sse(self, refusal: RequestError) -> None:
        """A server on the older transport takes no POST at its address."""
        self._is_sse = True
        try:
            await self._hold("legacy")
        except RequestError as failure:
            if self.has_tried.is_set() or failure.delivery.status == 401:
                raise failure from None
            raise refusal from None

    def _transport(self) -> Any:
        if not self._config.url:
            return stdio.transport(self._config, self._output, self._on_exit)
        if self._is_sse:
            return http.sse_transport(self._config, self._auth, self._on_exit)
        return http.transport(self._config, self._auth)

    async def _hold(self, mode: str) -> None:
        client = mcp.Client(
            self._transport(),
            mode=mode,
            message_handler=self._on_message,
            elicitation_callback=self._questions.ask,
            middleware=[malformed_answers.repair],
            cache=None,
            validate_tool_results=False,
        )
        with self._explained():
            async with asyncio.timeout(CONNECT_SECONDS) as connecting, client as self._client:
                connecting.reschedule(None)
                self.instructions = shorten(clean(client.instructions or "").strip(), LONGEST_INSTRUCTIONS)
                self.is_open = True
                self.has_tried.set()
                try:
                    await self._may_close.wait()
                finally:
                    self.is_open = False

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        with http.observed() as delivery:
            try:
                yield
            except Exception as error:
                raise RequestError(error, delivery, self._config) from error

    @contextlib.contextmanager
    def _request(self) -> Iterator[None]:
        self.requests += 1
        try:
            with self._explained():
                yield
        except RequestError as failure:
            if self._child_exited(failure):
                self._on_exit()
            raise
        finally:
            self.requests -= 1
            self._close_if_idle()

    def _close_if_idle(self) -> None:
        if not self.is_open and not self.requests:
            self._may_close.set()

    def _expire(self, failure: RequestError) -> None:
        self.has_expired = True
        self.end(str(failure))

    def _why_ended(self, failure: RequestError) -> str:
        if isinstance(failure.error, TimeoutError):
            return f"It didn't answer within {CONNECT_SECONDS} s."
        return _EXITED if self._child_exited(failure) else str(failure)

    def _child_exited(self, failure: RequestError) -> bool:
        return not self._config.url and isinstance(failure.error, ConnectionClosedError)

    def _on_exit(self) -> None:
        if self.is_open:
            self.end("Its event stream ended." if self._is_sse else _EXITED)

    async def _on_message(self, message: object) -> None:
        if isinstance(message, mcp.types.ToolListChangedNotification):
            self._on_change()
