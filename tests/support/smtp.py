"""A real SMTP server on loopback."""

import email
import email.policy

from aiosmtpd.controller import Controller

from tests.support.services import free_port


class Mailbox:
    def __init__(self):
        self.port, self.mails, self._server = free_port(), [], None

    def start(self):
        self._server = Controller(self, hostname="127.0.0.1", port=self.port, server_hostname="localhost")
        self._server.start()
        return self

    def stop(self):
        if self._server:
            self._server.stop()
        self._server = None

    async def handle_DATA(self, server, session, envelope):
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"
