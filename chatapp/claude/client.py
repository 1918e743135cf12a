"""Talking to the API through the SDK."""

import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import cache
from typing import Any

import anthropic
import httpx2

from chatapp.claude import catalog
from chatapp.claude.blocks import Json
from chatapp.claude.failures import Cause, Failure, from_error

MODEL_CACHE_SECONDS = 600


@cache
def has_credentials() -> bool:
    client = anthropic.AsyncAnthropic()
    return bool(client.api_key or client.auth_token or client.credentials)


class Claude:
    """One per event loop. Every way in which a call can fail is raised as `Failure`."""

    def __init__(self) -> None:
        # The SDK's retries are off: ours are shown to the user, and also cover a stream that has begun.
        self._sdk = anthropic.AsyncAnthropic(http_client=anthropic.DefaultAioHttpClient(), max_retries=0)
        self._models: dict[str, tuple[float, catalog.Model]] = {}

    async def model(self, model_id: str) -> catalog.Model:
        expires, model = self._models.get(model_id, (0, catalog.guess(model_id)))
        if expires < time.monotonic() and has_credentials():
            try:
                info = await self._sdk.models.retrieve(model_id, timeout=3)
                model = catalog.from_api(model_id, info.to_dict(warnings=False))
            except (anthropic.AnthropicError, AttributeError, ValueError):
                pass  # Down, missing or not JSON: what was known before, or the guess, has to do.
            self._models[model_id] = (time.monotonic() + MODEL_CACHE_SECONDS, model)
        return model

    async def stream(self, body: Json, silence: float) -> AsyncGenerator[Json]:
        """The response's events, after one of our own: `{"type": "accepted", "request_id": …}`."""
        if not has_credentials():
            raise Failure(Cause.CREDENTIALS)
        try:
            timeout = httpx2.Timeout(silence, connect=10)
            stream: Any = await self._sdk.messages.create(**body, timeout=timeout)
            headers = stream.response.headers
            # Raw events keep the types that the SDK doesn't know, and skip building a model per delta.
            async with stream, aclosing(stream.raw_events(stream.response)) as events:
                yield {"type": "accepted", "request_id": headers.get("request-id", "")}
                async for event in events:
                    if event.event == "error":
                        raise from_error(200, event.json(), headers)
                    if event.data:
                        yield event.json()
        except anthropic.APIStatusError as error:
            raise from_error(error.status_code, error.body, error.response.headers) from error
        except (anthropic.APIConnectionError, httpx2.RequestError) as error:
            reason = error.__cause__ if isinstance(error, anthropic.APIError) else error
            if isinstance(reason, httpx2.ReadTimeout):
                raise Failure(Cause.SILENCE) from error
            raise Failure(Cause.CONNECTION, str(reason or "")) from error
        except anthropic.AnthropicError as error:  # Loading or exchanging credentials failed.
            raise Failure(Cause.CREDENTIALS, str(error)) from error

    async def close(self) -> None:
        await self._sdk.close()
