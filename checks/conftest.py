"""The checks go to the real services with --live, and otherwise to the tests' local ones."""

import asyncio
import os
from unittest import mock

import pytest

from chatapp import environment
from chatapp.claude import citations, history, request
from chatapp.claude.blocks import text_block
from chatapp.claude.client import Claude, has_credentials
from chatapp.claude.providers import PROVIDERS
from chatapp.claude.stream import Response
from tests.support.replies import reply


def pytest_addoption(parser):
    parser.addoption("--live", action="store_true", help="Use the real Claude API and Open-Meteo.")


@pytest.fixture(scope="session")
def local_server(pytestconfig, tmp_path_factory):
    """None in a live run."""
    if pytestconfig.getoption("live"):
        environment.open_home()  # Which reads the .env files.
        yield None
        return
    from tests.support import api, cache, offline  # Importing these keeps the process on loopback.

    server = api.MessagesServer()
    server.cache = cache.PromptCache()
    server.offer_async_tools()
    server.workspace_id = "wrkspc_01Local"  # So every check needs the header.
    variables = offline.clean_environment(tmp_path_factory.mktemp("home"))
    variables |= {"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_WORKSPACE_ID": server.workspace_id}
    with mock.patch.dict(os.environ, variables, clear=True):
        yield server


@pytest.fixture
def open_meteo(local_server, monkeypatch):
    if local_server is None:
        yield
        return
    from tests.support.open_meteo import serving

    with serving(monkeypatch):
        yield


class Chat:
    """A conversation whose requests are built, sent and read by Tooltrail's own code."""

    def __init__(self, local_server, system="Be brief.", tools=(), effort="low"):
        self.local_server = local_server
        self.system = system
        self.tools = list(tools)
        self.effort = effort
        self.provider = PROVIDERS[environment.choice("TOOLTRAIL_PROVIDER", list(PROVIDERS))]
        self.model = environment.text("TOOLTRAIL_MODEL", f"{self.provider.model_prefix}claude-sonnet-5-6")
        self.turns = []
        self.omissions = history.Omissions()
        if not has_credentials(self.provider):
            pytest.exit("These checks need ANTHROPIC_API_KEY, or your cloud's credentials.", 2)

    def add(self, role, *blocks):
        content = [text_block(each) if isinstance(each, str) else each for each in blocks]
        self.turns.append(history.HistoryMessage(len(self.turns), role, content))

    def say(self, *blocks, locally=("OK.",)):
        """`locally` is what the local server answers. It still checks the request."""
        self.add("user", *blocks)
        response = self.send(history.build(self.turns, self.omissions), locally)
        self.keep(response.content(), response.stop_reason)
        return response

    def send(self, turns, locally=("OK.",)):
        """Send `turns` exactly as they are."""
        if self.local_server:
            self.local_server.script.clear()
            self.local_server.will(reply(*locally))
        return asyncio.run(self._send(turns))

    def keep(self, content, stop_reason):
        withheld = history.withheld(content, stop_reason)
        self.add("assistant", *(block for index, block in enumerate(content.blocks) if index not in withheld))

    def last(self, kind):
        return [block for block in self.turns[-1].blocks if block["type"] == kind]

    async def _send(self, turns):
        claude = Claude(self.provider)
        response = Response()
        try:
            model = await claude.model(self.model)
            parameters = {**model.parameters(4000, self.effort), "cache_marks": request.cache_marks(turns)}
            parameters["citations"] = citations.ON if model.citations else citations.OFF
            if version := self.provider.version_for(model):
                parameters["anthropic_version"] = version
            body = request.body(parameters, self.system, self.tools, turns)
            async for event in claude.stream(self.provider.encode(body), 120):
                response.add(event)
        finally:
            await claude.close()
        assert response.complete
        return response


@pytest.fixture
def new_chat(local_server):
    return lambda **options: Chat(local_server, **options)
