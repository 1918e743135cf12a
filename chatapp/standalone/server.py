"""Daphne, with what Tooltrail needs of a server: a start, a drain, and its own requests and sockets.

Daphne sends no lifespan events and documents no hooks, so this class overrides its methods and attributes.
The tests of bodies, sockets and shutdown run the real server, and fail if Daphne changes those.
"""

import asyncio
import contextlib
import faulthandler
import signal
from collections.abc import Callable, Iterator
from typing import Any

import daphne.server  # First, because it installs the reactor.

from chatapp.conf import config

# isort: split
import filelock
from django.core.management import CommandError
from django.db import connection
from twisted.internet import defer

from chatapp.runs import ownership
from chatapp.server import cluster, runtime
from chatapp.standalone import bodies
from chatapp.standalone.sockets import Socket

reactor: Any = daphne.server.reactor

HAND_OVER_SECONDS = 15  # After the wait for calls: for the runs, MCP servers and the tool process.
EXIT_SECONDS = 5  # After that: for requests and threads, whose work nobody will see.


@contextlib.contextmanager
def _as_the_only_server() -> Iterator[None]:
    try:
        held = filelock.FileLock(config().home / "server.lock", mode=0o600).acquire(timeout=2)
    except filelock.Timeout:
        message = f"Another Tooltrail server is using {config().home}. Several need REDIS_URL."
        raise CommandError(message) from None
    with held:
        if connection.vendor == "sqlite":  # Then nobody else can be using the database either.
            ownership.expire_all()
        yield


class Server(daphne.server.Server):  # type: ignore[misc]
    on_listening: Callable[[int], None] | None = None
    failure = ""

    def run(self) -> None:
        self.ready_callable = self.prepare
        if cluster.has_layer():
            super().run()
        else:
            with _as_the_only_server():
                super().run()
        if self.failure:
            raise CommandError(self.failure)

    @property
    def http_factory(self) -> bodies.Factory:
        return self._http_factory

    @http_factory.setter
    def http_factory(self, daphnes: object) -> None:
        """Daphne makes its factory and listens with it in one step, with no hook between."""
        self._http_factory = bodies.Factory(self)

    def create_application(self, protocol: Any, scope: dict[str, Any]) -> Any:
        if scope["type"] == "http":
            scope["body"] = protocol.body
        return super().create_application(protocol, scope)

    def prepare(self) -> None:
        self.ws_factory.protocol = Socket
        # Autobahn would end a socket on a bad frame with no close frame, which looks like an outage.
        # The consumer judges origins, so Daphne's own option is repeated, which this call would reset.
        self.ws_factory.setProtocolOptions(failByDrop=False, allowNullOrigin=True)
        reactor.callLater(0, self.start_runtime)

    def start_runtime(self) -> None:
        self.runtime = runtime.current()
        if self.on_listening:
            self.on_listening(self.listening_addresses[0][1])

    def listen_error(self, failure: Any) -> None:
        self.failure = failure.getErrorMessage()
        self.stop()

    async def handle_reply(self, protocol: Any, message: dict[str, Any]) -> None:
        if message["type"] == "websocket.send":
            await protocol.until_writable()
        await super().handle_reply(protocol, message)

    def kill_all_applications(self) -> defer.Deferred[None]:
        """Daphne's shutdown hook. It knows only consumers, and runs are not among them."""
        return defer.Deferred.fromFuture(asyncio.ensure_future(self.shut_down()))

    async def shut_down(self) -> None:
        loop = asyncio.get_running_loop()
        for number in signal.SIGINT, signal.SIGTERM:  # A second signal ends the wait for calls.
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(self.runtime.hurry.set))
        # A thread can't be cancelled, and a library may ignore it. The log then shows where each thread was.
        faulthandler.dump_traceback_later(config().drain_seconds + HAND_OVER_SECONDS, exit=True)
        await self.runtime.stop()
        faulthandler.dump_traceback_later(EXIT_SECONDS, exit=True)
        applications = [
            each["application_instance"]
            for each in self.connections.values()
            if "application_instance" in each
        ]
        for application in applications:
            application.cancel()
        await asyncio.gather(*applications, return_exceptions=True)
