"""One MCP server: staying connected to it, and sending each call so that it runs at most once."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import httpx2

from tools.context import ToolContext
from tools.json_values import strictly_encoded
from tools.mcp import content
from tools.mcp.config import ServerConfig
from tools.mcp.definitions import RemoteTool, stand_in
from tools.mcp.failures import RequestError
from tools.mcp.questions import InputRequired, has_declined_a_page
from tools.mcp.session import Session
from tools.needs import Need
from tools.results import Outcome, failed

CHECK_SECONDS = 15
SLOW_SECONDS = 10
WAIT_SECONDS = 30  # For a call to get a connection: half of the default tool timeout.
FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 30
MOST_SENDS = 3


@dataclass(frozen=True)
class Health:
    state: str  # connecting, connected, slow or down
    error: str = ""  # Masked. A child's last lines of stderr follow its first line.
    tools: list[RemoteTool] | None = None  # None if it didn't say.
    instructions: str = ""  # For the system prompt. Known only when `tools` is.
    challenge: dict[str, str] | None = None  # Set if it lists its tools only to those who have connected.


class Connection:
    def __init__(
        self,
        config: ServerConfig,
        report: Callable[[str, Health], Awaitable[None]],
        auth: httpx2.Auth | None = None,
    ) -> None:
        self.config = config
        self._auth = auth
        self.has_tried = asyncio.Event()
        self._report = report
        self._health = Health("")
        self._session: Session | None = None
        self._challenge: dict[str, str] | None = None  # Of the last attempt, if that wanted a token.
        self._check_now = asyncio.Event()
        self._connect_now = asyncio.Event()
        self._attempt_ended = asyncio.Event()  # Replaced after each attempt to connect.

    @staticmethod
    async def first_answer(config: ServerConfig, auth: httpx2.Auth | None = None) -> Health:
        """Connect once, only to learn the server's health and tools."""
        connection = Connection(config, lambda *_: asyncio.sleep(0), auth)
        running = asyncio.create_task(connection.run())
        try:
            await connection.has_tried.wait()
            return connection._health
        finally:
            running.cancel()
            await asyncio.wait([running])

    async def run(self) -> None:
        """Until cancelled. Each session has a task, so an old one can finish its calls beside the new."""
        if self.config.problem:
            await self._set(Health("down", self.config.problem))
        else:
            await self._set(Health("connecting"))
        pause = FIRST_PAUSE_SECONDS
        async with asyncio.TaskGroup() as sessions:
            while not self.config.problem:
                session = self._session = Session(self.config, self._check_now.set, self._auth)
                running = sessions.create_task(session.run())
                await session.has_tried.wait()
                self._challenge = session.challenge
                self._release_waiting_calls()
                opened_at = time.monotonic()
                has_worked = await self._watch(session)
                self._challenge = session.challenge
                if time.monotonic() - opened_at > CHECK_SECONDS:
                    pause = FIRST_PAUSE_SECONDS
                if not self.config.url:
                    await running  # Two processes of one server might fight over a port or a file.
                if self.config.oauth and session.challenge is not None:
                    if self._auth:
                        await self._set(Health("down", session.error, challenge=session.challenge))
                    else:
                        tools = [stand_in(self.config.name)]
                        await self._set(Health("connected", tools=tools, challenge=session.challenge))
                elif not (has_worked and session.has_expired):
                    await self._set(Health("down", session.error))
                await _wait(self._connect_now, pause)
                pause = min(pause * 2, LONGEST_PAUSE_SECONDS)

    async def call(
        self, name: str, arguments: dict[str, Any], context: ToolContext, read_only: bool
    ) -> Outcome:
        """Sends the call again only if it never left, or was refused because its session had expired."""
        server = f'The MCP server "{self.config.name}"'
        try:  # Failing inside the SDK's writer would end the session, and with it other people's calls.
            strictly_encoded(arguments)
        except ValueError as error:
            return failed(f"This call was not run, because its input can't be sent as JSON: {error}")
        not_run = f"{server} is not connected, so this call was not run."
        deadline = time.monotonic() + WAIT_SECONDS
        if has_declined_a_page(context):
            return failed("This call was not run: the user declined to visit the server's page.")
        for sends in range(MOST_SENDS):
            await asyncio.sleep(FIRST_PAUSE_SECONDS if sends > 1 else 0)
            session = None
            if time.monotonic() <= deadline:
                session = await self._open_session(deadline)
            if not session:
                if self.config.oauth and self._challenge is not None:
                    return self.refusal(self._challenge)
                break
            try:
                result = await session.call_tool(name, arguments, context)
                if isinstance(result, InputRequired):
                    return result.outcome(self.config.name)
                return content.outcome(result, self.config.mask)
            except RequestError as failure:
                delivery = failure.delivery
                if self.config.oauth and delivery.challenge is not None and delivery.was_refused:
                    return self.refusal(delivery.challenge)
                if failure.is_in_doubt or delivery.never_left or delivery.status in (401, 403):
                    self._check_now.set()
                if failure.is_in_doubt:
                    lost = failed(f"{server} gave no result. {str(failure).rstrip('.')}.")
                    if read_only:
                        return lost
                    unknown = f"{lost.text} This call's outcome is unknown: it may have taken effect."
                    return Outcome("interrupted", unknown)
                if delivery.never_left or (session.has_expired and failure.refused_session(400, 404)):
                    not_run = f"{server} is not connected, so this call was not run. {failure}"
                    continue
                if delivery.was_refused:
                    return failed(f"{server} refused this call. {failure}")
                return failed(str(failure))
        return failed(not_run)

    def refusal(self, challenge: dict[str, str]) -> Outcome:
        name = self.config.name
        text = f'Error: This call was not run. Connect your account at "{name}" under Account first.'
        return Outcome("error", text, need=Need("connection", [{"server": name, "challenge": challenge}]))

    async def _open_session(self, deadline: float) -> Session | None:
        """Waits for the attempt to connect that is under way, or has the next one start now."""
        if not self.config.problem and not (self._session and self._session.is_open):
            self._connect_now.set()
            await _wait(self._attempt_ended, deadline - time.monotonic())
        if self._session and self._session.is_open:
            return self._session
        return None

    def _release_waiting_calls(self) -> None:
        self._connect_now.clear()
        self._attempt_ended.set()
        self._attempt_ended = asyncio.Event()

    async def _watch(self, session: Session) -> bool:
        """Lists the server's tools until the session ends. Returns whether any listing succeeded."""
        has_worked = failed_before = False
        while session.is_open:
            self._check_now.clear()
            try:
                async with asyncio.timeout(SLOW_SECONDS):
                    tools = await session.list_tools()
            except (TimeoutError, RequestError) as error:
                if isinstance(error, RequestError):
                    problem = f"Listing its tools failed. {error}"
                    is_broken = error.delivery.status != 429 and (failed_before or not has_worked)
                else:
                    problem = f"It didn't list its tools within {SLOW_SECONDS} s."
                    is_broken = failed_before
                failed_before = True
                if is_broken and not session.requests:  # With a call in flight, it may only be busy.
                    session.end(problem)
                if session.is_open:
                    await self._set(Health("slow", problem))
            else:
                has_worked = True
                failed_before = False
                session.challenge = None
                await self._set(Health("connected", tools=tools, instructions=session.instructions))
            if session.is_open:
                await _wait(self._check_now, CHECK_SECONDS)
        return has_worked

    async def _set(self, health: Health) -> None:
        if health != self._health:
            await self._report(self.config.name, health)
            self._health = health
        if health.state != "connecting":
            self.has_tried.set()


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
