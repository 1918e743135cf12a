"""Doing without a feature for a while, once a server has refused it."""

import time

SECONDS = 3600


class Pauses:
    """By model, because a gateway may send each to another server."""

    def __init__(self) -> None:
        self._until: dict[str, float] = {}

    def add(self, model: str) -> None:
        self._until[model] = time.monotonic() + SECONDS

    def __contains__(self, model: str) -> bool:
        return model in self._until and time.monotonic() < self._until[model]
