"""Carrying a user's attachments to code execution's container, and the files of server calls back."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from uuid import UUID

from chatapp.claude.blocks import Json
from chatapp.claude.client import ModelApi
from chatapp.claude.container import files_made, key_of
from chatapp.claude.files_api import TransferFailed
from chatapp.claude.server_results import encoded_pdf, fetched_pdf
from chatapp.claude.stream import Response
from chatapp.files import outputs
from chatapp.files.attachments import Stored
from tools.files import File, suffix_for, type_named_by
from tools.results import Outcome

logger = logging.getLogger(__name__)


async def upload(api: ModelApi, conversation_id: UUID, sources: list[Json]) -> dict[str, str]:
    """The ids of the files that arrived, by `key_of`. Claude is told of any other."""
    file_ids = {}
    for source in sources:
        file = Stored(conversation_id, _as_claude_gets_it(source))
        try:
            data = await asyncio.to_thread(file.read)
            file_ids[key_of(source)] = await (await api.files()).upload(file.name, data, file.media_type)
        except (TransferFailed, OSError) as error:
            logger.warning(
                "conversation=%s can't give a file to code execution: %r", conversation_id, str(error)
            )
    return file_ids


async def fetch(
    api: ModelApi, conversation_id: UUID, response: Response, made: dict[str, outputs.Kept]
) -> None:
    """Store the files that came with a response, but for those of the calls that are already in `made`.

    `made` gets each call's, with a text only if any went wrong.
    """
    for block in (each.fields for each in response.blocks):
        loaders = [partial(_download, api, file_id) for file_id in files_made(block)]
        if encoded_pdf(block):
            loaders.append(partial(asyncio.to_thread, fetched_pdf, block))
        call_id = block.get("tool_use_id", "")
        if loaders and call_id not in made:
            made[call_id] = await _keep(conversation_id, loaders)


async def _download(api: ModelApi, file_id: str) -> File:
    return await (await api.files()).download(file_id)


async def _keep(conversation_id: UUID, loaders: Sequence[Callable[[], Awaitable[File]]]) -> outputs.Kept:
    kept: list[Json] = []
    problems = []
    for load in loaders:
        try:
            outcome = Outcome("success", "", outputs=(await load(),))
        except (TransferFailed, ValueError) as error:
            problems.append(f"A file of this call can't be fetched: {error}")
            continue
        stored = await asyncio.to_thread(outputs.keep, conversation_id, outcome)
        kept += stored.outputs
        if not stored.outputs:
            problems.append(stored.outcome.text)
    return outputs.Kept(Outcome("error", "\n".join(problems)), outputs=tuple(kept))


def _as_claude_gets_it(source: Json) -> Json:
    """A photo's original says where it was taken, so it stays here. Other files go as uploaded."""
    if not source["media_type"].startswith("image/"):
        return source
    name = source["name"] or "image"
    kind = source["media_type"]
    if type_named_by(name) != kind:
        name = f"{name}{suffix_for(kind)}"
    return {"hash": source["hash"], "name": name, "media_type": kind}
