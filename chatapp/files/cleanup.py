"""Deleting stored files: the uploads that no message took, and the folders of erased conversations."""

import contextlib
import errno
import os
from datetime import datetime, timedelta
from uuid import UUID

from django.core.files.storage import FileSystemStorage
from django.db import Error, connection
from django.utils import timezone

from chatapp.db.transactions import locked, writing
from chatapp.models import Conversation, Message, ToolCall, stored_files
from chatapp.models.storage import storage

KEPT_FOR = timedelta(days=1)


def note_upload(conversation_id: UUID, hash: str) -> None:
    """A file that is uploaded again is stored once, and its day starts anew."""
    if isinstance(storage(), FileSystemStorage):
        os.utime(storage().path(stored_files.path(conversation_id, hash)))


def discard(conversation_id: UUID, hashes: set[str]) -> None:
    """Delete these files, except those that a message or a tool's result holds."""
    for hash in hashes - _held(conversation_id):
        storage().delete(stored_files.path(conversation_id, hash))


def sweep() -> None:
    """Delete the uploads that have waited for a day, and the conversations that held nothing else."""
    cutoff = timezone.now() - KEPT_FOR
    try:
        folders = set(storage().listdir("")[0])
    except FileNotFoundError:  # The folder is made with the first file.
        folders = set()
    # A folder that this database doesn't know is left alone: the database may be the wrong one.
    for conversation_id in list(Conversation.objects.values_list("pk", flat=True)):
        if str(conversation_id) in folders:
            with contextlib.suppress(FileNotFoundError):  # Another request has deleted the file meanwhile.
                if old := _written_before(cutoff, conversation_id):
                    discard(conversation_id, old)
    empty = Conversation.objects.filter(messages=None, created_at__lt=cutoff)
    for conversation_id in list(empty.values_list("pk", flat=True)):
        with writing():
            # The lock keeps a first message from arriving between the check and the deletion.
            if locked(Conversation.objects.filter(pk=conversation_id)) and not _stored(conversation_id):
                empty.filter(pk=conversation_id).delete()


def _written_before(cutoff: datetime, conversation_id: UUID) -> set[str]:
    paths = {hash: stored_files.path(conversation_id, hash) for hash in _stored(conversation_id)}
    return {hash for hash, path in paths.items() if storage().get_modified_time(path) < cutoff}


def _stored(conversation_id: UUID) -> list[str]:
    try:
        return list(storage().listdir(str(conversation_id))[1])
    except FileNotFoundError:
        return []


def _held(conversation_id: UUID) -> set[str]:
    tree = Conversation.tree_of(conversation_id)
    messages = Message.objects.filter(conversation__in=tree, blocks__contains='"stored"')
    calls = ToolCall.objects.filter(conversation__in=tree, images__contains='"stored"')
    lists = [*messages.values_list("blocks", flat=True), *calls.values_list("images", flat=True)]
    handing = ToolCall.objects.filter(conversation__in=tree, outputs__contains='"hash"')
    outputs = [output for each in handing.values_list("outputs", flat=True) for output in each]
    return stored_files.held_by([block for blocks in lists for block in blocks], outputs)


def delete_folder(conversation_id: UUID) -> None:
    with contextlib.suppress(FileNotFoundError):
        for name in storage().listdir(str(conversation_id))[1]:
            storage().delete(f"{conversation_id}/{name}")
        try:
            storage().delete(str(conversation_id))
        except OSError as error:
            if error.errno != errno.ENOTEMPTY:  # A tool is storing a file, and will delete the folder itself.
                raise


def drop_files_if_erased(conversation_id: UUID) -> None:
    """Call after storing files for a run, whose conversation may have been erased meanwhile."""
    with contextlib.suppress(Error):  # The call's result must not be lost to this check.
        if not Conversation.with_hidden.filter(pk=conversation_id).exists():
            delete_folder(conversation_id)
    if not connection.in_atomic_block:
        connection.close()  # The caller's thread may never query again.
