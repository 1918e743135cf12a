"""What the tests of background calls share."""

import pytest

from chatapp.conversations import background
from tests.support.replies import call, reply, thinking


@pytest.fixture
def async_api(api, monkeypatch):
    """The model takes async tools, and a call goes to the background almost at once."""
    monkeypatch.setattr(background, "GRACE_SECONDS", 0.05)
    api.offer_async_tools()
    api.default = lambda body: reply(thinking("Hm"), "OK.")
    return api


@pytest.fixture
def asleep(async_api, tab):
    """A tab whose call `a` runs in the background, after Claude has ended its turn."""
    async_api.will(
        reply(thinking("Hm"), call("build", "a", progress="3 of 9")), reply(thinking("Hm"), "Started.")
    )
    return tab.send().shows("Started.").shows("You can go on chatting")


def statuses(api):
    """Of each result in the latest request, in order."""
    blocks = [block for message in api.messages for block in message["content"]]
    return [(block["tool_use_id"], block.get("status")) for block in blocks if block["type"] == "tool_result"]
