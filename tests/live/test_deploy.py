"""What can be tried of deploy/ without Docker."""

import re
import tomllib
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from chatapp.folders import ROOT
from tests.support import fetch
from tests.support.nginx import NameServer, nginx
from tests.support.services import free_port, serving
from tests.support.tab import eventually

pytestmark = pytest.mark.slow


class Node(BaseHTTPRequestHandler):
    """Answers with its own address and the path that it was asked for."""

    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"{self.server.server_address[0]} {self.path}".encode())

    def log_message(self, *args): ...


def test_nginx_follows_a_node_to_its_new_address(tmp_path):
    port, https_port = free_port(), free_port()
    try:
        first, second, recreated = (HTTPServer((f"127.0.0.{last}", port), Node) for last in (2, 3, 4))
    except OSError:
        pytest.skip("This system has only one loopback address.")
    with (
        serving(NameServer(["127.0.0.2", "127.0.0.3"])) as dns,
        nginx(tmp_path, https_port, {"nodes:8000": f"nodes:{port}"}, dns_port=dns.port) as trust,
        fetch.Client(base_url=f"https://localhost:{https_port}", verify=trust) as client,
        serving(second),
        serving(recreated),
    ):

        def answering():
            return {client.get("/").raise_for_status().text.split()[0] for _ in range(40)}

        with serving(first):
            assert answering() == {"127.0.0.2", "127.0.0.3"}
        assert answering() == {"127.0.0.3"}  # No request fails while the name still has the old address.
        dns.addresses = ["127.0.0.3", "127.0.0.4"]
        eventually(lambda: answering() == {"127.0.0.3", "127.0.0.4"}, 30)
        for path in "/search/?q=a%26b+%C4%91", "/a%2Fb/", "/import/?x=1", "/api/a%2Fb?wait=1":
            assert client.get(path).text.split()[1] == path
        too_large = client.post("/api/ag-ui", content=bytes(23_000_000))
        assert (too_large.status_code, too_large.json()["field"]) == (413, "body")


def test_the_image_installs_every_extra():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    installed = re.search(r'"\.\[(.*)\]"', (ROOT / "deploy/Dockerfile").read_text())
    assert set(installed[1].split(",")) == set(extras)
