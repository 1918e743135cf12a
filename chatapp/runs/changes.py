from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID

from django.db import transaction
from django.db.models import F

from chatapp.models import Conversation
from chatapp.models.transactions import on_postgresql
from chatapp.runs import events


@contextmanager
def changing(conversation_id: UUID) -> Iterator[Conversation]:
    """The one way to change a conversation: alone, all or nothing, under a new revision, telling its tabs."""
    with transaction.atomic():
        # A node that freezes here must not keep the lock from the node that takes its runs over.
        on_postgresql("SET LOCAL idle_in_transaction_session_timeout = '8s'")
        # Writing first takes the lock, so that what is read below stays true until the commit.
        Conversation.objects.filter(pk=conversation_id).update(revision=F("revision") + 1)
        conversation = Conversation.objects.get(pk=conversation_id)
        yield conversation
        conversation.save()
        events.publish_on_commit(events.Changed(conversation_id))
