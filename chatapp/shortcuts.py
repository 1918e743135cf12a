"""Starting a run from a site's own code. docs/from-code.md has examples."""

import uuid

from django.core.exceptions import PermissionDenied
from django.db.models import Model
from django.utils import timezone, translation
from django.utils.crypto import salted_hmac

from chatapp.claude import demo
from chatapp.conversations import actions, limits
from chatapp.db.changes import changing_own
from chatapp.db.transactions import on_postgresql
from chatapp.errors import Refused
from chatapp.exchange import thread_key
from chatapp.models import About, Assistant, Conversation
from chatapp.runs import lifecycle
from chatapp.toolbox.options import (
    Options,
    default_model,
    effort_kept,
    known_time_zone,
    last_chosen,
    model_kept,
    server_has_credentials,
)
from chatapp.users import User, may_chat

__all__ = ["Refused", "send"]


def send(
    user: User,
    text: str,
    assistant: str | None = None,
    about: Model | None = None,
    id: uuid.UUID | str | None = None,
) -> Conversation:
    """Send a message as `user`. A server answers it once the surrounding transaction has committed.

    Args:
        assistant: The name of one that is offered. By default the conversation's last, or the default one.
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
    subject = None if about is None else About.of(about)
    conversation_id = _conversation_id(user, id)
    client_id = uuid.uuid5(conversation_id, text)
    with changing_own(user, conversation_id, may_be_new=True) as conversation:
        # The transaction may be the caller's, which mustn't be ended for being idle, as ours are.
        on_postgresql("SET LOCAL idle_in_transaction_session_timeout TO DEFAULT")
        if conversation.leaf_id is None:
            conversation.set_about(subject)
        elif subject and (subject.model, subject.key) != (conversation.about_model, conversation.about_key):
            raise Refused(f"The conversation {id} is not about {about}. Give this message another id.")
        if not conversation.messages.filter(client_id=client_id).exists():
            limits.check_recent_messages(user)
            last = last_chosen(conversation.pk)
            options = _options(_assistant(assistant, last), last)
            limits.check_can_be_sent(conversation, [], options)
            actions.store(conversation, lifecycle.unfinished_run(conversation), client_id, text, [], options)
    return conversation


def _conversation_id(user: User, given: uuid.UUID | str | None) -> uuid.UUID:
    if given in (None, ""):
        return uuid.uuid4()
    try:
        return uuid.UUID(str(given))
    except ValueError:
        # With a key, or another user could work the id out and take it first.
        return uuid.UUID(salted_hmac("send", f"{user.pk} {given}", thread_key.current()).hexdigest()[:32])


def _assistant(name: str | None, last: Options | None) -> Assistant:
    if last and not name:
        found = Assistant.offered().get(last.assistant or 0)
        if found is None:
            raise Refused("This conversation's assistant is no longer offered. Name another.")
        return found
    found = Assistant.named(name)
    if found is None:
        raise Refused(f'No assistant named "{name}" is offered.')
    return found


def _options(assistant: Assistant, last: Options | None) -> Options:
    """A conversation keeps what was chosen for its `last` run."""
    if last is None:
        last = Options("", time_zone=known_time_zone(timezone.get_current_timezone_name()))
    chosen_model = model_kept(last, assistant)
    model = chosen_model or default_model(assistant)
    return Options(
        model=model if server_has_credentials() else demo.MODEL,
        chosen_model=chosen_model,
        effort=effort_kept(last, assistant),
        time_zone=last.time_zone,
        language=translation.get_language() or "en",
        assistant=assistant.pk,
        tools_off=last.tools_off,
        parallel=last.parallel,
    )
