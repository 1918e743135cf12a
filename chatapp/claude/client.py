"""Talking to the API through the SDK. It is imported late, because that takes half of a start."""

import asyncio
import importlib
import os
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from functools import cache
from typing import Any, Protocol, TypeVar
from urllib.parse import quote

import httpx2

from chatapp.claude import capabilities
from chatapp.claude.blocks import Json
from chatapp.claude.failures import Cause, Failure, from_error
from chatapp.claude.files_api import FilesApi
from chatapp.claude.providers import Provider
from chatapp.claude.request import Encoded

T = TypeVar("T")

MODEL_CACHE_SECONDS = 600


class ModelApi(Protocol):
    """What the loop needs of Claude, or of the demo."""

    async def model(self, model_id: str) -> capabilities.Model: ...

    def stream(self, request: Encoded, silence: float) -> AsyncGenerator[Json]: ...

    async def files(self) -> FilesApi: ...


class SetupError(Exception):
    """The provider's client can't be built. The message says what is missing."""


def _import_sdk() -> Any:
    return importlib.import_module("anthropic")


def _sdk_client(provider: Provider, **options: Any) -> Any:
    anthropic = _import_sdk()
    try:
        if provider.needs:
            importlib.import_module(provider.needs)
        client = getattr(anthropic, provider.client)(**options)
    except ImportError as error:
        raise SetupError(f'This provider needs Tooltrail\'s "{provider.extra}" extra: {error}') from error
    except (anthropic.AnthropicError, ValueError) as error:
        raise SetupError(str(error)) from error
    # The SDK reads the variable only for credentials other than a key, and those don't take the header.
    workspace = os.environ.get("ANTHROPIC_WORKSPACE_ID", "").strip()
    if workspace and provider.has_workspaces and not client.credentials:
        # An id needs no quoting. Anything else must still make a header, for the API to say what is wrong.
        return client.with_options(default_headers={"anthropic-workspace-id": quote(workspace)})
    return client


@cache
def has_credentials(provider: Provider) -> bool:
    if not provider.finds_credentials_late and os.environ.get("ANTHROPIC_API_KEY"):
        return True
    client = _sdk_client(provider)
    return bool(provider.finds_credentials_late or client.api_key or client.auth_token or client.credentials)


class Claude:
    """One per event loop. Every way in which a call can fail is raised as `Failure`."""

    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self._sdk: Any = None
        self._has_models_api = provider.has_models_api and has_credentials(provider)
        self._models: dict[str, tuple[float, capabilities.Model]] = {}

    async def _client(self) -> Any:
        if self._sdk is None:
            anthropic = await asyncio.to_thread(_import_sdk)
            if self._sdk is None:  # Another run may have built it during the import.
                # The SDK's retries are off: ours are shown to the user, and cover a stream that has begun.
                self._sdk = _sdk_client(
                    self._provider, http_client=anthropic.DefaultAioHttpClient(), max_retries=0
                )
        return self._sdk

    async def _ask_models_api(self, ask: Callable[[Any], Awaitable[T]]) -> T | None:
        """None if it is down, missing or not JSON. What was known before, or a guess, has to do."""
        client = await self._client()
        anthropic = _import_sdk()
        if not self._has_models_api:
            return None
        try:
            return await ask(client.models)
        except (anthropic.AnthropicError, AttributeError, TypeError, ValueError):
            return None

    async def models(self) -> list[capabilities.Model]:
        """The models in service. Empty if the API doesn't say."""

        async def ask(api: Any) -> list[Json]:
            return [info.to_dict(warnings=False) for info in (await api.list(limit=1000, timeout=10)).data]

        listed = await self._ask_models_api(ask) or []
        in_service = [info for info in listed if info.get("id") and info.get("lifecycle") != "retired"]
        return [self._keep(capabilities.from_api(info["id"], info)) for info in in_service]

    async def model(self, model_id: str) -> capabilities.Model:
        async def ask(api: Any) -> capabilities.Model:
            info = await api.retrieve(model_id, timeout=3)
            return capabilities.from_api(model_id, info.to_dict(warnings=False))

        expires, model = self._models.get(model_id, (0, capabilities.guess(model_id)))
        if expires > time.monotonic():
            return model
        return self._keep(await self._ask_models_api(ask) or model)

    async def serves(self, model_id: str) -> bool | None:
        """Whether this id or alias is in service. None if the API doesn't say."""

        async def ask(api: Any) -> bool:
            try:
                return getattr(await api.retrieve(model_id, timeout=3), "lifecycle", "") != "retired"
            except _import_sdk().NotFoundError:
                return False

        listed = [model.id for model in await self.models()]
        if not listed:  # Without a Models API, every id gets a 404.
            return None
        if model_id in listed:
            return True
        return await self._ask_models_api(ask)

    def _keep(self, model: capabilities.Model) -> capabilities.Model:
        self._models[model.id] = (time.monotonic() + MODEL_CACHE_SECONDS, model)
        return model

    async def stream(self, request: Encoded, silence: float) -> AsyncGenerator[Json]:
        """The response's events, after one of our own: `{"type": "accepted", "request_id": …}`."""
        client = await self._client()
        anthropic = _import_sdk()
        try:
            async with await self._open(client, request, silence) as stream:
                headers = stream.response.headers
                yield {
                    "type": "accepted",
                    "request_id": headers.get("request-id") or headers.get("x-amzn-requestid", ""),
                }
                if not self._provider.speaks_sse:
                    async for parsed in stream:
                        yield parsed.to_dict(warnings=False)
                    return
                # Raw events keep the types that the SDK doesn't know, and skip building a model per delta.
                async with aclosing(stream.raw_events(stream.response)) as events:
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

    async def _open(self, client: Any, request: Encoded, silence: float) -> Any:
        anthropic = _import_sdk()
        try:
            timeout = httpx2.Timeout(silence, connect=10)
            if not self._provider.takes_bytes:
                return await client.messages.create(**self._provider.arguments(request.body), timeout=timeout)
            # `messages.create` would copy the whole history and encode it again, on the event loop.
            return await client.post(
                "/v1/messages",
                content=request.data,
                options={"timeout": timeout},
                cast_to=object,
                stream=True,
                stream_cls=anthropic.AsyncStream[object],
            )
        except anthropic.APIError:
            raise
        except Exception as error:  # Nothing was sent. Each cloud's library has its own way to say why.
            raise Failure(Cause.CREDENTIALS, str(error)) from error

    async def files(self) -> FilesApi:
        return FilesApi(await self._client(), _import_sdk().AnthropicError)

    async def close(self) -> None:
        if self._sdk:
            await self._sdk.close()
