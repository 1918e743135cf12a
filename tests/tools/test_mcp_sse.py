"""The older transport, whose answers all come on one stream."""

import pytest

from tests.support import PATIENCE
from tests.support.mcp_accounts import Service
from tests.support.mcp_client import Connected
from tests.support.tab import eventually


@pytest.fixture
def service():
    yield (service := Service(guards="nothing", is_sse=True))
    service.close()


def test_a_refused_post_fails_only_its_own_call(service):
    with Connected(url=service.url, is_sse=True) as client:
        client.until("connected")
        service.guards = "calls"
        assert "refused this call. HTTP 401" in client.call("write").text
        service.guards = "nothing"
        assert (client.call("write").text, service.ran) == ("written", ["write"])


def test_a_call_whose_stream_ends_is_not_sent_again(service):
    with Connected(url=service.url, is_sse=True) as client:
        running = client.start("book", delay=30)
        eventually(lambda: service.ran)
        service.close()
        assert (running.result(PATIENCE).state, service.ran) == ("interrupted", ["book"])
        assert "event stream ended" in client.until("down").error
        assert "was not run" in client.call("write").text
