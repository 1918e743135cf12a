"""The Files API, through which files go into code execution's container and come out of it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx2

from tools.files import LARGEST_FILE, File
from tools.text import mask_secrets, shorten

KEPT_SECONDS = 30 * 24 * 3600  # As long as a container lasts.


class TransferFailed(Exception):
    """Its message says why."""


class FilesApi:
    def __init__(self, client: Any, sdk_error: type[Exception]) -> None:
        self._files = client.with_options(max_retries=2, timeout=120).files
        self._sdk_error = sdk_error

    async def upload(self, name: str, data: bytes, media_type: str) -> str:
        allowed = re.sub(r'[<>:"|?*\\/\0-\x1f]', "_", name)
        with self._transferring():
            file = await self._files.upload(file=(allowed, data, media_type), expires_in_seconds=KEPT_SECONDS)
            return str(file.id)

    async def download(self, file_id: str) -> File:
        with self._transferring():
            about = await self._files.retrieve_metadata(file_id)
            if about.size_bytes > LARGEST_FILE:
                raise TransferFailed(f"{about.filename} is over the limit of 50 MB")
            data = await (await self._files.download(file_id)).read()
            return File(data, about.filename or "file", about.mime_type or "")

    @contextmanager
    def _transferring(self) -> Iterator[None]:
        try:
            yield
        except (self._sdk_error, httpx2.HTTPError, AttributeError, TypeError, ValueError) as error:
            # The last three stand for an answer that isn't the API's.
            raise TransferFailed(shorten(mask_secrets(str(error)), 300)) from error
