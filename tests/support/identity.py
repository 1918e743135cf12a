"""A local OpenID Connect provider. It signs in whoever `claims` describes, and checks our client and PKCE."""

import base64
import hashlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt


class IdentityProvider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.claims, self.asked = f"http://127.0.0.1:{self.server_port}", {}, {}
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        provider, url = self.server, urlsplit(self.path)
        if url.path == "/authorization":
            provider.asked = dict(parse_qsl(url.query))
            back = urlencode({"code": "code", "state": provider.asked["state"]})
            return self.answer(302, {}, Location=f"{provider.asked['redirect_uri']}?{back}")
        if url.path == "/userinfo":
            return self.answer(200, provider.claims)
        endpoints = {
            f"{name}_endpoint": f"{provider.url}/{name}" for name in ("authorization", "token", "userinfo")
        }
        return self.answer(200, {"issuer": provider.url, "jwks_uri": f"{provider.url}/keys", **endpoints})

    def do_POST(self):
        provider, form = (
            self.server,
            dict(parse_qsl(self.rfile.read(int(self.headers["content-length"])).decode())),
        )
        challenge = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip(
            b"="
        )
        if (form["client_secret"], challenge.decode()) != ("client-secret", provider.asked["code_challenge"]):
            return self.answer(400, {"error": "invalid_grant"})
        claims = {
            "iss": provider.url,
            "aud": "tooltrail",
            "iat": int(time.time()),
            "exp": int(time.time()) + 60,
        }
        return self.answer(
            200, {"access_token": "t", "id_token": jwt.encode({**claims, **provider.claims}, "k" * 32)}
        )

    def answer(self, status, body, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *args): ...
