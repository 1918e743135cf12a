"""The real nginx on deploy/nginx.conf, and a DNS server that stands in for Docker's."""

import contextlib
import socket
import socketserver
import ssl
import struct
import subprocess

from chatapp.folders import ROOT
from tests.support.servers import missing
from tests.support.services import find, free_port, wait_for_port


@contextlib.contextmanager
def nginx(folder, port, replacements, preamble="", dns_port=None):
    """Serves HTTPS on `port`, and yields an SSL context that trusts its certificate."""
    if not (find("nginx") and find("openssl")):
        missing("nginx and openssl are not both installed.")
    keys = ["-keyout", "privkey.pem", "-out", "fullchain.pem", "-addext", "subjectAltName=DNS:localhost"]
    request = [find("openssl"), "req", "-x509", "-nodes", "-subj", "/CN=localhost", *keys]
    subprocess.run(request, cwd=folder, check=True, capture_output=True)
    config = (ROOT / "deploy/nginx.conf").read_text()
    local = {
        "/etc/nginx/tls": str(folder),
        "listen 80": f"listen 127.0.0.1:{free_port()}",
        "listen 443": f"listen 127.0.0.1:{port}",
        "resolver 127.0.0.11": f"resolver 127.0.0.1:{dns_port or free_port()}",
    }
    for theirs, ours in (local | replacements).items():
        assert theirs in config
        config = config.replace(theirs, ours)
    kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    folders = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    file = folder / "nginx.conf"
    file.write_text(f"daemon off; pid pid; events {{}} http {{ {folders} {preamble}\n{config} }}")
    with subprocess.Popen([find("nginx"), "-p", folder, "-e", "stderr", "-c", file]) as process:
        try:
            wait_for_port(port)
            yield ssl.create_default_context(cafile=folder / "fullchain.pem")
        finally:
            process.terminate()


class NameServer(socketserver.UDPServer):
    """Answers every question with `addresses`, to be kept for ten minutes, as Docker's does."""

    def __init__(self, addresses):
        super().__init__(("127.0.0.1", 0), _Answer)
        self.addresses, self.port = addresses, self.server_address[1]


class _Answer(socketserver.BaseRequestHandler):
    def handle(self):
        query, reply_to = self.request
        addresses = self.server.addresses
        header = query[:2] + struct.pack("!5H", 0x8180, 1, len(addresses), 0, 0)
        record = struct.pack("!3HIH", 0xC00C, 1, 1, 600, 4)  # The question's name, type A, class IN.
        answers = b"".join(record + socket.inet_aton(address) for address in addresses)
        reply_to.sendto(header + query[12:] + answers, self.client_address)
