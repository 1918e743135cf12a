"""The benchmarks' client fills in the pages' forms as a browser does, so a changed page can break it."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.model import Model
from benchmarks.servers import Tooltrail

pytestmark = pytest.mark.slow


async def messages_sent_for_an_invited_user():
    model, log = Model(), [{"role": role, "content": "Hello"} for role in ("user", "assistant")]
    try:
        async with Tooltrail(await model.start()) as server, server.another_user() as other:
            await other.ask("words 1 0", await other.import_json(log))
    finally:
        await model.runner.cleanup()
    return model.history_length["words 1 0"]


@pytest.mark.skipif(sys.platform != "linux", reason="The benchmarks run on Linux.")
def test_the_client_invites_a_user_who_imports_a_conversation_and_goes_on_in_it():
    with ThreadPoolExecutor() as pool:  # Playwright may hold this thread's event loop.
        assert pool.submit(asyncio.run, messages_sent_for_an_invited_user()).result() == 2
