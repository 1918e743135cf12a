"""Between nodes: telling the others of changes, and lending them the text in flight.

Delivery is lossy, and nothing rests on it. The database has every change, and each node looks
there every 2 s. A node that wants a stream says each second how much of it it has.
"""

import asyncio
import contextlib
import json
import logging
import time
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, NamedTuple, TypedDict
from uuid import UUID

from channels.layers import channel_layers
from django.conf import settings

from chatapp.claude.blocks import Json
from chatapp.claude.stream import Response, StreamedBlock
from chatapp.db import events

logger = logging.getLogger(__name__)

TICK_SECONDS = 0.025
ASK_SECONDS = 1
# A node hears its own broadcasts, so this much silence means that its connection is dead.
SILENCE_SECONDS = 4
CLOSE_SECONDS = 1
_GROUP = "tooltrail.nodes"
_RELAYED: dict[str, Callable[[UUID], events.Event]] = {
    "Changed": events.Changed,
    "AtRest": partial(events.Changed, is_at_rest=True),
    "Woken": events.Woken,
    "WriteFailed": events.WriteFailed,
}


class Piece(NamedTuple):
    """What a block of a response in flight has gained."""

    message_id: int
    block: int
    fields: Json
    start: int  # How many of the block's deltas come before `parts`.
    parts: list[str]


class Packet(TypedDict, total=False):
    """What one node sends to the others."""

    sender: str
    events: list[tuple[str, str]]  # An event's class, and its conversation.
    wants: list[tuple[int, list[int]]]  # A message, and how many deltas of each block the sender has.
    pieces: list[Piece]


def has_layer() -> bool:
    """One that reaches other processes."""
    layers = getattr(settings, "CHANNEL_LAYERS", {})
    return "default" in layers and "InMemory" not in layers["default"]["BACKEND"]


def new_layer() -> Any:
    """Not the instance that the site uses, since ours is closed and replaced when it falls silent."""
    return channel_layers.make_backend("default")


class Cluster:
    def __init__(self, make_layer: Callable[[], Any], wanted: Callable[[], dict[int, UUID]]) -> None:
        """`wanted` gives the open messages that this node's tabs show, with their conversations."""
        self._make_layer = make_layer
        self._wanted = wanted
        self._outbox: dict[tuple[str, str], None] = {}  # In order, and each once.
        self._ours: dict[int, Response] = {}  # Streams that this node reads, by message.
        self._mirrors: dict[int, events.Streamed] = {}  # Copies of other nodes' streams.
        self._lent: dict[tuple[int, str], list[int]] = {}  # How much of each block a node has.
        self._is_relaying = False

    async def run(self) -> None:
        events.subscribe(self._on_event)
        try:
            await self._stay_connected()
        finally:
            events.unsubscribe(self._on_event)

    async def _stay_connected(self) -> None:
        while True:
            layer = self._make_layer()
            channel = ""
            try:
                channel = await _first_of(_join(layer), seconds=SILENCE_SECONDS)
                await _first_of(self._receive_packets(layer, channel), self._send_packets(layer, channel))
            except Exception as error:  # Each backend has errors of its own.
                logger.warning("The channel layer can't be reached, so tabs on other nodes lag: %r", error)
            finally:
                with contextlib.suppress(Exception):
                    await _first_of(_leave(layer, channel), seconds=CLOSE_SECONDS)
            await asyncio.sleep(1)

    def _on_event(self, event: events.Event) -> None:
        if self._is_relaying:
            return
        if isinstance(event, events.Streamed):
            self._ours[event.message_id] = event.response
        elif isinstance(event, events.StreamEnded):
            self._ours.pop(event.message_id, None)
        else:
            is_at_rest = isinstance(event, events.Changed) and event.is_at_rest
            self._outbox["AtRest" if is_at_rest else type(event).__name__, str(event.conversation_id)] = None

    def _relay(self, event: events.Event) -> None:
        self._is_relaying = True
        try:
            events.publish(event)
        finally:
            self._is_relaying = False

    async def _send_packets(self, layer: Any, channel: str) -> None:
        asked_at = 0.0
        while True:
            await asyncio.sleep(TICK_SECONDS)
            must_ask = self._follow_tabs() or time.monotonic() - asked_at > ASK_SECONDS
            if must_ask or self._outbox:
                packet = Packet(sender=channel, events=list(self._outbox))
                self._outbox.clear()
                if must_ask:
                    packet["wants"] = [(id_, _counts(each.response)) for id_, each in self._mirrors.items()]
                    asked_at = time.monotonic()
                await layer.group_send(_GROUP, _message(packet))
            for node, pieces in self._new_pieces().items():
                await layer.send(node, _message(Packet(sender=channel, pieces=pieces)))

    def _follow_tabs(self) -> bool:
        """Keep a mirror for just the streams that tabs wait for. Returns whether there is a new one."""
        wanted = {id_: conversation for id_, conversation in self._wanted().items() if id_ not in self._ours}
        for id_ in self._mirrors.keys() - wanted.keys():
            mirror = self._mirrors.pop(id_)
            if id_ not in self._ours:
                self._relay(events.StreamEnded(mirror.conversation_id, id_))
        new = wanted.keys() - self._mirrors.keys()
        self._mirrors |= {id_: events.Streamed(wanted[id_], id_, Response()) for id_ in new}
        return bool(new)

    def _new_pieces(self) -> dict[str, list[Piece]]:
        by_node: dict[str, list[Piece]] = {}
        self._lent = {key: counts for key, counts in self._lent.items() if key[0] in self._ours}
        for (id_, node), counts in self._lent.items():
            for index, block in enumerate(self._ours[id_].blocks):
                is_new = index >= len(counts)
                have = 0 if is_new else counts[index]
                if is_new or have < len(block.parts):
                    by_node.setdefault(node, []).append(
                        Piece(id_, index, block.fields, have, block.parts[have:])
                    )
            counts[:] = _counts(self._ours[id_])
        return by_node

    async def _receive_packets(self, layer: Any, channel: str) -> None:
        while True:
            async with asyncio.timeout(SILENCE_SECONDS):
                packet: Packet = json.loads((await layer.receive(channel))["json"])
            if packet["sender"] == channel:
                continue
            for kind, conversation_id in packet.get("events", ()):
                self._relay(_RELAYED[kind](UUID(conversation_id)))
            self._lent |= {
                (id_, packet["sender"]): counts
                for id_, counts in packet.get("wants", ())
                if id_ in self._ours
            }
            for piece in packet.get("pieces", ()):
                self._extend_mirror(*piece)

    def _extend_mirror(self, id_: int, index: int, fields: Json, start: int, parts: list[str]) -> None:
        """What overlaps is skipped. So is what follows a gap, which the next request fills."""
        mirror = self._mirrors.get(id_)
        if mirror is None:
            return
        blocks = mirror.response.blocks
        if index == len(blocks):
            blocks.append(StreamedBlock(fields))
        if index < len(blocks) and start <= len(blocks[index].parts):
            blocks[index].fields = fields  # It may have got a citation.
            for part in parts[len(blocks[index].parts) - start :]:
                blocks[index].add(part)
            self._relay(mirror)


def _message(packet: Packet) -> dict[str, str]:
    return {"type": "tooltrail.packet", "json": json.dumps(packet)}


async def _join(layer: Any) -> str:
    channel: str = await layer.new_channel()
    await layer.group_add(_GROUP, channel)
    return channel


async def _leave(layer: Any, channel: str) -> None:
    from channels_redis.pubsub import RedisPubSubChannelLayer  # A single server needn't load Redis's client.

    if isinstance(layer, RedisPubSubChannelLayer):
        await (
            layer.flush()
        )  # It closes this layer's connections. Other backends would delete the site's messages.
        return
    if channel:
        await layer.group_discard(_GROUP, channel)
    if hasattr(layer, "close_pools"):
        await layer.close_pools()


async def _first_of(*works: Coroutine[Any, Any, Any], seconds: float | None = None) -> Any:
    """The result of the first to end. None of them outlives this call.

    All use of Redis goes through here, because its client can lose a cancellation: it sends with
    `asyncio.wait_for`, which on Python 3.11 ignores one that comes just as the sending ends.
    """
    tasks = [asyncio.create_task(work) for work in works]
    try:
        done, _pending = await asyncio.wait(tasks, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        if not done:
            raise TimeoutError
        return done.pop().result()
    finally:
        ended = asyncio.gather(*tasks, return_exceptions=True)
        _cancel_until_done(tasks)
        await ended


def _cancel_until_done(tasks: list[asyncio.Task[Any]]) -> None:
    going = [task for task in tasks if task.cancel()]
    if going:
        asyncio.get_running_loop().call_later(TICK_SECONDS, _cancel_until_done, going)


def _counts(response: Response) -> list[int]:
    return [len(block.parts) for block in response.blocks]
