"""Starting a run from a site's own code. docs/from-code.md has examples."""

import contextlib
import uuid
from functools import partial

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import Model
from django.utils import timezone, translation
from django.utils.crypto import salted_hmac

from chatapp.claude import demo
from chatapp.conversations import actions, limits
from chatapp.db.changes import changing, check_not_deleted
from chatapp.db.transactions import writing
from chatapp.errors import Refused
from chatapp.exchange import thread_key
from chatapp.models import About, Assistant, Conversation
from chatapp.runs import lifecycle
from chatapp.toolbox.options import Options, default_model, known_time_zone, server_has_credentials
from chatapp.users import User, may_chat

__all__ = ["Refused", "send"]


def send(
    user: User,
    text: str,
    assistant: str | None = None,
    about: Model | None = None,
    id: uuid.UUID | str | None = None,
) -> Conversation:
    """Send a message as `user`, once the surrounding transaction has committed. A server then answers it.

    Args:
        assistant: The name of one that is offered.
        about: The object that Claude is told of, and that tools get as `context.about`.
        id: The conversation's: a UUID, or any name that is unique for this user. With the same id, the same
            text is sent only once, and another text goes on with that conversation.

    Raises:
        PermissionDenied: The user may not chat.
        Refused: The message says why.
    """
    if not may_chat(user):
        raise PermissionDenied(f'{user} is deactivated, or lacks the permission "chatapp.use_chat".')
    text = actions.checked_text(text)
    options = _options(assistant)
    conversation = Conversation(pk=_conversation_id(user, id), owner=user)
    conversation.set_about(None if about is None else About.of(about))
    client_id = uuid.uuid5(conversation.pk, text)
    with writing():
        check_not_deleted(conversation.pk)
        if not conversation.messages.filter(client_id=client_id).exists():
            limits.check_rate_of_code(user)
        Conversation.with_hidden.bulk_create([conversation], ignore_conflicts=True)
        stored = Conversation.objects.filter(pk=conversation.pk, owner=user).first()
        if stored is None:
            raise Refused(f"The id {id} is that of another user's conversation.")
        # Only then is it locked, since the caller's transaction may last, and a run must not wait for it.
        transaction.on_commit(partial(_store, stored.pk, client_id, text, options))
    return stored


def _conversation_id(user: User, given: uuid.UUID | str | None) -> uuid.UUID:
    if given is None:
        return uuid.uuid4()
    try:
        return uuid.UUID(str(given))
    except ValueError:
        # With a key, or another user could work the id out and take it first.
        return uuid.UUID(salted_hmac("send", f"{user.pk} {given}", thread_key.current()).hexdigest()[:32])


def _options(assistant_name: str | None) -> Options:
    assistant = Assistant.named(assistant_name)
    if assistant is None:
        raise Refused(f'No assistant named "{assistant_name}" is offered.')
    return Options(
        model=default_model(assistant) if server_has_credentials() else demo.MODEL,
        time_zone=known_time_zone(timezone.get_current_timezone_name()),
        language=translation.get_language() or "en",
        assistant=assistant.pk,
    )


def _store(conversation_id: uuid.UUID, client_id: uuid.UUID, text: str, options: Options) -> None:
    # The caller's transaction may have deleted the user, or the conversation.
    with contextlib.suppress(Conversation.DoesNotExist), changing(conversation_id) as conversation:
        if not conversation.messages.filter(client_id=client_id).exists():
            actions.store(conversation, lifecycle.unfinished_run(conversation), client_id, text, [], options)
