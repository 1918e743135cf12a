"""A local Open-Meteo."""

import contextlib
import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.support import services
from tools.builtin import weather

# Each place with its names by language. Like Open-Meteo, a search sees only the language asked for.
PLACES = [
    ({"en": "San Francisco"}, {"admin1": "Córdoba", "country": "Argentina", "latitude": -31.4}),
    ({"en": "San Francisco"}, {"admin1": "California", "country": "United States", "latitude": 37.8}),
    ({"en": "Hanoi", "vi": "Hà Nội"}, {"country": "Vietnam", "latitude": 21.0}),
    ({"en": "Faulty"}, {"latitude": 99}),
]


class OpenMeteo(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        status, body = getattr(self, url.path.strip("/"))(**dict(parse_qsl(url.query)))
        self.send_response(status)
        self.send_header("Content-Type", "application/json; charset=utf-8")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def search(self, name, count, language):
        town, _, area = name.partition(", ")
        results = [
            {"name": town, "longitude": 0, **place}
            for names, place in PLACES
            if names.get(language) == town and (not area or area in place.values())
        ]
        return 200, {"results": results} if results else {"generationtime_ms": 0.1}

    def forecast(self, latitude, longitude, current, timezone):
        if float(latitude) > 90:
            return 400, {"error": True, "reason": "Latitude must be in range of -90 to 90°."}
        values = dict.fromkeys(current.split(","), float(latitude))
        return 200, {"current": {**values, "time": "2026-12-31T09:00", "weather_code": 3}}

    def log_message(self, *args): ...


@contextlib.contextmanager
def serving(monkeypatch):
    with services.serving(HTTPServer(("127.0.0.1", 0), OpenMeteo)) as server:
        monkeypatch.setattr(weather, "GEOCODING_URL", f"http://127.0.0.1:{server.server_port}/search")
        monkeypatch.setattr(weather, "FORECAST_URL", f"http://127.0.0.1:{server.server_port}/forecast")
        yield server
