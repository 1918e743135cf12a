"""The benchmarks' client fills in the pages' forms as a browser does, so a changed page can break it."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks import turns
from benchmarks.model import Model
from benchmarks.servers import Tooltrail

pytestmark = pytest.mark.slow


async def roles_sent_for_an_invited_user():
    log = [{"role": role, "content": "Hello"} for role in ("user", "assistant")]
    async with Model() as model, Tooltrail(model) as server, server.another_user() as other:
        conversation = await other.import_json(log)
        async with other.open_tab(conversation) as tab:
            await turns.play(tab, model, rate=0)
    [[_calls, answer]] = model.exchanges.values()
    return [message["role"] for message in answer.messages]


@pytest.mark.skipif(sys.platform != "linux", reason="The benchmarks run on Linux.")
def test_the_client_invites_a_user_who_imports_a_conversation_and_plays_a_turn_in_it():
    with ThreadPoolExecutor() as pool:  # Playwright may hold this thread's event loop.
        roles = pool.submit(asyncio.run, roles_sent_for_an_invited_user()).result()
    assert roles == ["user", "assistant", "user", "assistant", "user"]
