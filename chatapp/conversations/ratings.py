"""Rating an answer."""

from uuid import UUID

from django.utils import timezone
from django.utils.translation import gettext as _

from chatapp.db.changes import changing_own, stamp
from chatapp.errors import Refused
from chatapp.models import Message, Rating
from chatapp.users import User
from tools.text import clean


def rate(
    user: User, conversation_id: UUID, message_id: int, is_good: bool | None, comment: str | None
) -> None:
    """No thumb takes the rating back, with its comment. No comment leaves the one that it has."""
    if len(comment or "") > Rating.LONGEST_COMMENT:
        raise Refused(_("A comment can have %d characters at most.") % Rating.LONGEST_COMMENT)
    with changing_own(user, conversation_id) as conversation:
        message = conversation.messages.filter(pk=message_id, state=Message.State.DONE).first()
        if message is None:
            raise Refused(_("That version doesn't exist."))
        if is_good is None:
            conversation.ratings.filter(message=message).delete()
        else:
            fields: dict[str, object] = {"is_good": is_good, "rated_at": timezone.now()}
            if comment is not None:
                fields["comment"] = clean(comment).strip()
            conversation.ratings.update_or_create(message=message, defaults=fields)
        stamp(message.pk)
