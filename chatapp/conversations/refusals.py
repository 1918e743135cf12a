"""Refusing what a person asks for, and the check that each of their actions begins with."""

from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID

from django.contrib.auth.models import User
from django.utils.translation import gettext as _

from chatapp.db.changes import changing
from chatapp.models import Conversation, DeletedConversation


class Refused(Exception):
    """Nothing was changed. The message tells the user why."""

    def __init__(self, message: str, field: str = "") -> None:
        """`field` names the input at fault, for a program."""
        super().__init__(message)
        self.field = field


class OverLimit(Refused):
    """The same would be taken later."""


class Deleted(Refused):
    """Its conversation was deleted, and no other can have that id."""


def check_not_deleted(conversation_id: UUID) -> None:
    if DeletedConversation.objects.filter(pk=conversation_id).exists():
        raise Deleted(_("This conversation was deleted. Start a new one."))


@contextmanager
def changing_own(user: User, conversation_id: UUID, may_be_new: bool = False) -> Iterator[Conversation]:
    def create() -> None:
        if may_be_new:
            Conversation.with_hidden.bulk_create(
                [Conversation(conversation_id, user.pk)], ignore_conflicts=True
            )

    try:
        with changing(conversation_id, first=create) as conversation:
            if conversation.owner_id != user.pk:
                raise Conversation.DoesNotExist
            if may_be_new and conversation.leaf_id is None:
                check_not_deleted(conversation_id)
            conversation.owner = user
            yield conversation
    except Conversation.DoesNotExist:
        raise Refused(_("This conversation doesn't exist.")) from None
