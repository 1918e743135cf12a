"""Chainlit as a team would run it: with a login, and with its own data layer storing every step."""

import secrets
import sqlite3
from collections.abc import AsyncIterator
from contextlib import closing
from typing import Any

from benchmarks.servers import CHAINLIT, Chainlit, Socket

# The columns that Chainlit 2.12.0 writes. Its data layer makes no tables, and only logs a write that fails.
# The journal is a write-ahead log, like Tooltrail's.
_SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE users (id TEXT PRIMARY KEY, identifier TEXT UNIQUE, metadata, createdAt);
CREATE TABLE threads (id TEXT PRIMARY KEY, createdAt, name, userId, userIdentifier, tags, metadata);
CREATE TABLE steps (
    id TEXT PRIMARY KEY, name, type, threadId, parentId, streaming, waitForAnswer, isError, metadata, tags,
    input, output, createdAt, command, modes, start, "end", generation, showInput, language, defaultOpen,
    autoCollapse
);
"""


class StoringChainlit(Chainlit):
    app = "chainlit_storing_app.py"
    packages = [*CHAINLIT, "sqlalchemy[asyncio]==2.1.10", "aiosqlite==0.22.1"]

    def command(self) -> list[Any]:
        self.environment |= {
            "CHAINLIT_AUTH_SECRET": secrets.token_hex(),
            "BENCHMARK_PASSWORD": secrets.token_hex(),
            "BENCHMARK_DATABASE": str(self.folder / "chainlit.sqlite3"),
        }
        with self._database() as database:
            database.executescript(_SCHEMA)
        return super().command()

    async def sign_in(self) -> None:
        form = {"username": "bench", "password": self.environment["BENCHMARK_PASSWORD"]}
        async with self.http.post(f"{self.url}/login", data=form, raise_for_status=True):
            pass

    async def reply(self, client: Socket, prompt: str) -> AsyncIterator[str]:
        async for text in super().reply(client, prompt):
            yield text
        async for message in client:  # Only now does the page let its user write again.
            if message.data == "2":
                await client.send_str("3")
            elif message.data.startswith('42["task_end"'):
                return

    def stored_steps(self, prompt: str) -> list[tuple[str, str]]:
        """The steps of the user's thread that holds `prompt`: each one's type, and its text or tool's name.

        A tool's output isn't asked for. Chainlit writes a step's start and end in two tasks, and with an
        instant tool the start often lands last, and blanks the output. Both writes are still paid for.
        """
        query = """
            SELECT steps.type, iif(steps.type = 'tool', steps.name, steps.output) FROM steps
            JOIN steps AS question USING (threadId) JOIN threads ON threads.id = threadId
            WHERE question.type = 'user_message' AND question.output = ? AND userIdentifier = 'bench'
        """
        with self._database() as database:
            return database.execute(query, [prompt]).fetchall()

    def _database(self) -> closing[sqlite3.Connection]:
        return closing(sqlite3.connect(self.environment["BENCHMARK_DATABASE"]))
