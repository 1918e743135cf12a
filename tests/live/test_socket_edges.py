"""Sockets that end before they open, or on a frame that is too long."""

import asyncio
import uuid

import pytest
from websockets.exceptions import ConnectionClosedError, InvalidHandshake

from chatapp.live.consumer import ConversationConsumer
from tests.support.tab import eventually, open_socket


@pytest.mark.parametrize("fragments", [1, 30])
def test_a_frame_over_the_limit_closes_the_socket_and_names_the_limit(server, owner, fragments):
    with open_socket(server.url, owner.session.session_key, uuid.uuid4()) as socket:
        with pytest.raises(ConnectionClosedError) as closed:  # noqa: PT012
            socket.send(["x" * (3_000_000 // fragments)] * fragments)
            list(socket)
        assert closed.value.rcvd.code == 1009
        assert "200,000 characters (TOOLTRAIL_MAX_MESSAGE_CHARS)" in closed.value.rcvd.reason


def test_a_handshake_that_times_out_is_no_error(server, owner, monkeypatch):
    accept, outcomes = ConversationConsumer.accept, []

    async def accept_too_late(consumer):
        socket = consumer.base_send.args[0]
        socket.onOpenHandshakeTimeout()
        await accept(consumer)
        outcomes.extend(await asyncio.gather(consumer.send("{}"), return_exceptions=True))

    monkeypatch.setattr(ConversationConsumer, "accept", accept_too_late)
    with pytest.raises((InvalidHandshake, ConnectionError, ConnectionClosedError)):
        open_socket(server.url, owner.session.session_key, uuid.uuid4())
    assert eventually(lambda: outcomes) == [None]
