"""A remote server at which each user may have an account, and then has a connection of their own."""

import asyncio
import contextlib
import contextvars
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from mcp.client.oauth import (
    AuthorizationRequest,
    Challenge,
    InMemoryOAuthStore,
    OAuthApp,
    OAuthError,
    OAuthStore,
    RegisteredClient,
    ServerSettings,
)

from tools.context import ToolContext
from tools.masking import Mask
from tools.mcp import http
from tools.mcp.config import ServerConfig
from tools.mcp.connection import WAIT_SECONDS, Connection, Health
from tools.mcp.definitions import CONNECT, CONNECTED
from tools.results import Outcome, failed

IDLE_SECONDS = 300


class Accounts:
    """The OAuth side of one server. Any process can do any step. A bad config raises ValueError."""

    def __init__(self, config: ServerConfig, store: OAuthStore) -> None:
        assert config.oauth
        self.config = config
        oauth = config.oauth
        client = RegisteredClient(
            issuer=oauth.issuer, client_id=oauth.client_id, client_secret=oauth.client_secret or None
        )
        settings = ServerSettings(
            client=client if oauth.client_id else None,
            issuer=oauth.issuer or None,
            skip_issuer_metadata_validation=oauth.skips_issuer_check,
            scopes=oauth.scopes,
            allow_fixed_redirect_uri=bool(oauth.client_metadata_url),  # The document lists one for all.
        )
        self._app = OAuthApp(
            "Tooltrail",
            store=store,
            server_settings={config.url: settings},
            client_metadata_url=oauth.client_metadata_url or None,
        )
        self.finish = self._app.finish_authorization
        self.auth = partial(self._app.auth, config.url)
        try:
            self.auth(user_id="nobody")
        except OAuthError as error:
            raise ValueError(f"Its url is not valid. {error}") from error

    async def link(
        self, user: str, session: str, redirect: str, challenge: dict[str, str], **data: str
    ) -> AuthorizationRequest:
        """Where the user signs in. Only the same user, in the same session, can finish that."""
        return await self.auth(user_id=user).start_authorization(
            Challenge(server_url=self.config.url, params=challenge) if challenge else None,
            session_id=session,
            redirect_uri=redirect,
            data=data,
        )

    async def tokens(self, user: str) -> list[str]:
        found = await self.auth(user_id=user).get_tokens()
        return [found.access_token, found.refresh_token or ""] if found else []

    async def are_offered(self) -> bool:
        """Whether the server publishes OAuth metadata. Some want a token only once a tool is called."""
        with contextlib.suppress(OAuthError):
            app = OAuthApp("Tooltrail", store=InMemoryOAuthStore())
            return bool(await app.auth(self.config.url, user_id="nobody").discover())
        return False

    async def first_answer(self, user: str) -> Health:
        """With the tools that the server lists for this user, if it does."""
        health = Health("down", f"It didn't answer within {WAIT_SECONDS} s.")
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(WAIT_SECONDS):
                health = await Connection.first_answer(self.config, self.auth(user_id=user))
        return replace(health, error=Mask(await self.tokens(user))(health.error))


@dataclass
class _UserConnection:
    connection: Connection
    task: asyncio.Task[None]
    calls: int = 0  # In flight.
    used_at: float = 0


class PersonalConnection(Connection):
    """It has no token itself, so it serves the health check and the users who haven't connected."""

    def __init__(
        self,
        accounts: Accounts,
        report: Callable[[str, Health], Awaitable[None]],
        report_own: Callable[[str, str, Health], Awaitable[None]],
    ) -> None:
        """`report_own` is told the user first, and then what the server lists for them."""
        super().__init__(accounts.config, report)
        self.accounts = accounts
        self._report_own = report_own
        self._own: dict[tuple[str, str], _UserConnection] = {}  # By user and access token.

    async def run(self) -> None:
        async with asyncio.TaskGroup() as self._tasks:
            self._tasks.create_task(super().run())
            while True:
                await asyncio.sleep(IDLE_SECONDS / 5)
                for key, own in list(self._own.items()):
                    if not own.calls and time.monotonic() - own.used_at > IDLE_SECONDS:
                        self._own.pop(key).task.cancel()

    async def call(
        self, name: str, arguments: dict[str, Any], context: ToolContext, read_only: bool
    ) -> Outcome:
        tokens = None
        if context.user is not None:
            user = str(context.user.pk)
            tokens = await self.accounts.tokens(user)
        if not tokens:
            if name == CONNECT:
                return self.refusal(self._health.challenge or {})
            return await super().call(name, arguments, context, read_only)
        if name == CONNECT:
            return await self._list_again(user)
        mask = Mask(tokens)
        own = self._open(user, tokens[0])
        own.calls += 1
        try:
            with http.noting_tokens(mask):
                outcome = await own.connection.call(name, arguments, mask.context(context), read_only)
        finally:
            own.calls -= 1
            own.used_at = time.monotonic()
        with contextlib.suppress(OAuthError):  # The result must not be lost to a failed read.
            mask.add(await self.accounts.tokens(user))  # A refresh gives a new refresh token too.
        return await asyncio.to_thread(mask.outcome, outcome)

    async def _list_again(self, user: str) -> Outcome:
        health = await self.accounts.first_answer(user)
        if health.challenge is not None:
            return self.refusal(health.challenge)
        await self._report_own(user, self.config.name, health)
        return failed(health.error) if health.tools is None else CONNECTED

    def _open(self, user: str, token: str) -> _UserConnection:
        """A new token gets a new session: the user may have connected another account."""
        if (user, token) not in self._own:
            auth = self.accounts.auth(user_id=user)
            connection = Connection(self.config, partial(self._report_own, user), auth)
            task = self._tasks.create_task(connection.run(), context=contextvars.Context())
            self._own[user, token] = _UserConnection(connection, task)
        return self._own[user, token]
