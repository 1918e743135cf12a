"""Files live in Django's storage, by conversation and hash. Blocks only name them.

A sub-agent's are among its parent's, so `conversation_id` is always a `Conversation.root_id`.
"""

import base64
from collections.abc import Callable
from functools import partial
from uuid import UUID

from django.core.files.base import ContentFile
from django.core.files.storage import FileSystemStorage

from chatapp import charsets
from chatapp.claude import media
from chatapp.claude.blocks import Json, text_block
from chatapp.models.conversations import Branch
from chatapp.models.storage import NotStored, storage
from tools.files import hash_of


class Damaged(FileNotFoundError):
    """The stored bytes are not those that the hash names, so the file is as good as missing."""


def path(conversation_id: UUID, hash: str) -> str:
    return f"{conversation_id}/{hash}"


def keep(conversation_id: UUID, file: media.Media) -> None:
    """Stores each form of the file whole, in place of a damaged copy too, or raises `storage.NotStored`."""
    for data in (*file.other_forms, file.data):
        hash = hash_of(data)
        try:
            read(conversation_id, hash)
        except OSError as error:
            _store(path(conversation_id, hash), data, replaces=isinstance(error, Damaged))


def _store(name: str, data: bytes, replaces: bool) -> None:
    try:
        if replaces:
            storage().delete(name)
        stored_as = storage().save(name, ContentFile(data))
        if stored_as != name:  # Another request has stored the same file meanwhile.
            storage().delete(stored_as)
    except OSError as error:
        raise NotStored(error.errno, error.strerror) from error


def exists(conversation_id: UUID, hash: str) -> bool:
    return storage().exists(path(conversation_id, hash))


def size(conversation_id: UUID, hash: str) -> int:
    return storage().size(path(conversation_id, hash))


def may_have_any(conversation_id: UUID) -> bool:
    """It saves most runs a query. An object store has no folders, and is slower to ask than the database."""
    return not isinstance(storage(), FileSystemStorage) or storage().exists(str(conversation_id))


def attached_to(branch: Branch) -> list[Json]:
    """The sources of the files that the user attached, oldest first."""
    messages = branch.messages().filter(kind="user", blocks__contains='"stored"')
    return [
        source for blocks in messages.values_list("blocks", flat=True) for source in media.sources_in(blocks)
    ]


def held_by(blocks: list[Json], outputs: list[Json]) -> set[str]:
    """The hashes of all that is stored for some blocks, and for some calls' tables and files."""
    handed = {each["hash"] for output in outputs for each in (output, output.get("picture")) if each}
    return handed | media.hashes_in(blocks)


def read(conversation_id: UUID, hash: str) -> bytes:
    with storage().open(path(conversation_id, hash)) as file:
        data = bytes(file.read())
    if hash_of(data) != hash:
        raise Damaged(hash)
    return data


def inline(conversation_id: UUID, blocks: list[Json]) -> list[Json]:
    """The blocks as the API takes them, with each stored file's content in place."""
    return inlined(blocks, partial(read, conversation_id))


def inlined(blocks: list[Json], content_of: Callable[[str], bytes]) -> list[Json]:
    """An image block has no title, so an attached image follows its caption."""
    whole = []
    for block in blocks:
        if block["type"] == "image" and block["source"].get("caption"):
            whole.append(text_block(block["source"]["caption"]))
        whole.append(_with_content(block, content_of))
    return whole


def _with_content(block: Json, content_of: Callable[[str], bytes]) -> Json:
    if not any(media.sources_in([block])):
        return block
    if block["type"] == "tool_result":
        return {**block, "content": inlined(block["content"], content_of)}
    source = block["source"]
    made_for_claude = source.get("excerpt_hash") or source.get("text_hash")
    try:
        data = content_of(made_for_claude or source["hash"])
    except Damaged:
        return text_block(f"[The file {source['name']} is damaged in the server's storage, and is left out.]")
    except FileNotFoundError:  # The conversation must go on without it.
        return text_block(f"[The file {source['name']} is missing from the server's storage.]")
    if source["media_type"] == media.TEXT:
        text = charsets.decoded(data, None if made_for_claude else source.get("encoding"))
        return {**block, "source": {"type": "text", "media_type": media.TEXT, "data": text}}
    encoded = base64.b64encode(data).decode()
    return {**block, "source": {"type": "base64", "media_type": source["media_type"], "data": encoded}}
