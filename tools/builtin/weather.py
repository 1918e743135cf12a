"""The weather, from Open-Meteo: https://open-meteo.com/en/docs and /en/docs/geocoding-api."""

import re
import unicodedata
from typing import Any

import httpx2

from tools import tool

GEOCODING_URL = "https://geocoding-api.open-meteo.com/v1/search"
FORECAST_URL = "https://api.open-meteo.com/v1/forecast"

# Open-Meteo matches a place's main name, and its names in one language. These letters give that
# language away: "Hà Nội" is the Vietnamese name of a city whose main name is "Hanoi".
_VIETNAMESE = re.compile("[đơưĩũ\u1ea0-\u1ef9]", re.IGNORECASE)
_CURRENT = {
    "temperature_2m": "temperature_c",
    "apparent_temperature": "feels_like_c",
    "relative_humidity_2m": "humidity_percent",
    "precipitation": "precipitation_mm",
    "wind_speed_10m": "wind_kmh",
}
_WMO_CODES = {
    0: "clear sky",
    1: "mainly clear",
    2: "partly cloudy",
    3: "overcast",
    45: "fog",
    48: "rime fog",
    51: "light drizzle",
    53: "drizzle",
    55: "dense drizzle",
    56: "light freezing drizzle",
    57: "dense freezing drizzle",
    61: "light rain",
    63: "rain",
    65: "heavy rain",
    66: "light freezing rain",
    67: "heavy freezing rain",
    71: "light snow",
    73: "snow",
    75: "heavy snow",
    77: "snow grains",
    80: "light rain showers",
    81: "rain showers",
    82: "violent rain showers",
    85: "light snow showers",
    86: "heavy snow showers",
    95: "thunderstorm",
    96: "thunderstorm with light hail",
    99: "thunderstorm with heavy hail",
}


@tool(read_only=True)
def get_weather(location: str, language: str = "en") -> dict[str, Any]:
    """Get the current weather at a place, from Open-Meteo. Use it when the user asks about the weather now,
    with one call for each place. It returns the place that was matched, its local time, the sky,
    temperature, humidity, precipitation and wind, in metric units. Check that the matched place is the one
    that was meant.

    Args:
        location: A town's name, with its state or country after a comma if needed: "Portland, Oregon".
        language: The two-letter code of the language that the name is written in.
    """
    location = unicodedata.normalize("NFC", location).strip()
    if not location.strip(", "):
        raise ValueError("Location cannot be empty")
    with httpx2.Client(timeout=15) as client:
        place = _find(client, location, language)
        current = _get(
            client,
            FORECAST_URL,
            latitude=place["latitude"],
            longitude=place["longitude"],
            current=",".join([*_CURRENT, "weather_code"]),
            timezone="auto",
        )["current"]
    names = dict.fromkeys(place[key] for key in ("name", "admin1", "country") if place.get(key))
    return {
        "location": ", ".join(names),
        "local_time": current["time"],
        "sky": _WMO_CODES.get(current["weather_code"], "unknown"),
        **{ours: current[theirs] for theirs, ours in _CURRENT.items()},
        "source": "Open-Meteo.com",
    }


def _find(client: httpx2.Client, location: str, language: str) -> dict[str, Any]:
    # The API narrows by one area after a comma. In "town, state, country" the state says more.
    name = ", ".join([part.strip() for part in location.split(",") if part.strip()][:2])
    languages = ["vi"] if _VIETNAMESE.search(name) else []
    for code in dict.fromkeys([*languages, language.lower(), "en"]):
        if places := _get(client, GEOCODING_URL, name=name, count=10, language=code).get("results"):
            return dict(places[0])
    raise ValueError(f"No place named “{location}” was found.")


def _get(client: httpx2.Client, url: str, **query: str | float) -> Any:
    try:
        response = client.get(url, params=query)
    except httpx2.TransportError as error:
        raise ConnectionError(f"Open-Meteo can't be reached ({type(error).__name__}).") from error
    if response.is_error:
        is_json = response.headers.get("content-type", "").startswith("application/json")
        reason = response.json().get("reason") if is_json else response.reason_phrase
        raise ConnectionError(f"Open-Meteo answered {response.status_code}: {reason}")
    return response.json()
