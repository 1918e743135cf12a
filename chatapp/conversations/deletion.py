"""Deleting a conversation: it is hidden at once, and then erased in short transactions.

Its counts, times and cost stay, in chatapp.models.deleted.
"""

import contextlib
from collections.abc import Iterable
from typing import Any
from uuid import UUID

import filelock
from django.apps import apps
from django.contrib.auth import get_user_model
from django.db import IntegrityError, transaction
from django.db.models import QuerySet, Value
from django.db.models.functions import Length
from django.db.models.signals import post_delete, pre_delete
from django.dispatch import receiver
from django.utils import timezone

from chatapp import folders
from chatapp.db import scrubbing
from chatapp.db.batches import batches, short_transaction
from chatapp.db.changes import changing
from chatapp.db.transactions import writing
from chatapp.files.cleanup import delete_folder
from chatapp.models import (
    Conversation,
    Decision,
    DeletedConversation,
    Erasure,
    Message,
    ModelCall,
    Prompt,
    Rating,
    Reason,
    Run,
    SearchEntry,
    ToolCall,
)
from chatapp.models.deleted import KEPT_IN, keep_figures
from chatapp.runs import lifecycle
from chatapp.users import User


def delete(conversation_ids: Iterable[UUID]) -> None:
    """Call outside a transaction."""
    erase([each for each in conversation_ids if hide(each)])


def hide(conversation_id: UUID) -> bool:
    """From here on the conversation is gone for everyone. After a kill, `sweep` erases it."""
    with contextlib.suppress(Conversation.DoesNotExist), writing():
        _end_its_run(conversation_id)
        for own_id in Conversation.objects.filter(parent=conversation_id).values_list("pk", flat=True):
            hide(own_id)
        with changing(conversation_id) as conversation:
            lifecycle.wake(conversation)  # Its run's owner finds the run ended, and drops it.
            conversation.shares.all().delete()
            # This also waits for an indexer that is at them, whose entries the eraser must find.
            conversation.messages.filter(needs_indexing=True).update(needs_indexing=False)
            conversation.tool_calls.filter(needs_indexing=True).update(needs_indexing=False)
            conversation.erase_at = timezone.now()
            DeletedConversation.objects.get_or_create(pk=conversation_id)
        return True
    return False


def _end_its_run(conversation_id: UUID) -> None:
    with changing(conversation_id) as conversation:
        lifecycle.return_pending(conversation)
        if run := lifecycle.unfinished_run(conversation):
            lifecycle.end(run, Run.State.STOPPED, Reason.STOPPED, tells_nobody=True)
            run.save()


def erase(hidden_ids: Iterable[UUID]) -> None:
    for conversation_id in hidden_ids:
        _erase_rows(conversation_id)
    _scrub_if_quick()


def sweep() -> None:
    """Finish the deletions that were cut short or put off, and erase what killed imports left."""
    due = Conversation.with_hidden.filter(erase_at__lte=timezone.now())
    for conversation_id in list(due.values_list("pk", flat=True)):
        _erase_rows(conversation_id)
    scrub()


def scrub() -> None:
    """Take the files and the words of deleted conversations off the disk, unless another caller is at it."""
    lock = filelock.FileLock(folders.made_home() / "scrub.lock", timeout=0, mode=0o600)
    with contextlib.suppress(filelock.Timeout), lock:
        if owed := dict(Erasure.objects.values_list("pk", "conversation_id")):
            for conversation_id in owed.values():
                # One that held only uploads is swept with no trace, so its tab may have begun it anew.
                if not Conversation.with_hidden.filter(pk=conversation_id).exists():
                    delete_folder(conversation_id)
            # A prompt may hold personal instructions. If a request has just begun to use one, it stays.
            with contextlib.suppress(IntegrityError), short_transaction():
                Prompt.objects.filter(model_calls=None).only("pk").delete()
            scrubbing.renew_search_index()
            for batch in batches(owed):
                with short_transaction():
                    Erasure.objects.filter(pk__in=batch).delete()
        scrubbing.empty_log()


def _scrub_if_quick() -> None:
    if Erasure.objects.exists() and scrubbing.is_quick():
        scrub()


def _erase_rows(conversation_id: UUID) -> None:
    for own_id in Conversation.with_hidden.filter(parent=conversation_id).values_list("pk", flat=True):
        _erase_rows(own_id)
    # Another caller may have erased it already.
    hidden = Conversation.with_hidden.filter(pk=conversation_id, erase_at__isnull=False)
    ours = {"conversation__in": hidden}
    _delete_in_batches(SearchEntry.objects.filter(**ours), Length("words"))
    _delete_in_batches(ToolCall.objects.filter(**ours), Length("input") + Length("result"))
    _delete_in_batches(ModelCall.objects.filter(**ours), Value(0))
    _delete_in_batches(Rating.objects.filter(**ours), Value(0))
    _delete_in_batches(Run.objects.filter(**ours), Value(0))
    _delete_in_batches(Message.objects.filter(**ours).order_by("-depth"), Length("blocks"))  # Children first.
    with short_transaction():
        for conversation in hidden:
            conversation.delete()


def _delete_in_batches(rows: QuerySet[Any], size: Any) -> None:
    for batch in batches(list(rows.values_list("pk", size)), lambda row: row[1]):
        with short_transaction():
            doomed = rows.model.objects.filter(pk__in=[pk for pk, _size in batch])
            if rows.model in KEPT_IN:
                keep_figures(doomed)
            doomed.only("pk").delete()


def _go_with_their_owner(instance: User, **details: object) -> None:
    Conversation.with_hidden.filter(owner=instance.pk).delete()


for _model in apps.get_models():  # A proxy of the user model is a sender of its own.
    if _model._meta.concrete_model is get_user_model()._meta.concrete_model:
        pre_delete.connect(_go_with_their_owner, sender=_model)


@receiver(pre_delete, sender=Conversation)
def _keep_the_rest(instance: Conversation, **details: object) -> None:
    """For a plain `delete()`, of a conversation or of its owner. `erase` has left no such rows."""
    for model in KEPT_IN:
        keep_figures(model.objects.filter(conversation=instance))
    unended = Decision.objects.filter(call__conversation=instance, call_state="")
    unended.withdraw()
    running = unended.filter(call__started_at__isnull=False)
    running.update(call_state=ToolCall.State.INTERRUPTED, ended_at=timezone.now())
    unended.update(call_state=ToolCall.State.CANCELLED, ended_at=timezone.now())


@receiver(post_delete, sender=Conversation)
def _leave_nothing(instance: Conversation, **details: object) -> None:
    """This also follows a plain `delete()`, of a conversation or of its owner."""
    conversation_id = instance.pk
    Erasure.objects.create(conversation_id=conversation_id)
    transaction.on_commit(lambda: delete_folder(conversation_id))
    if instance.erase_at is None:  # `erase` scrubs once for all of its conversations.
        transaction.on_commit(_scrub_if_quick)
