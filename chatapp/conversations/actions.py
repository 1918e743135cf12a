"""What a person can do to a conversation. Each is a database write; the run's owner is only woken."""

import uuid
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from chatapp.claude import media
from chatapp.claude.blocks import Json, text_block
from chatapp.conversations import lifecycle, needs, results, summaries, uploads
from chatapp.conversations.titles import title_from
from chatapp.db.changes import changing
from chatapp.db.prepared import Prepared, slot
from chatapp.db.transactions import on_postgresql
from chatapp.models import Conversation, Message, Run, ToolCall, files
from chatapp.toolbox.options import Options
from tools.results import Outcome
from tools.text import clean, shorten

_UNFINISHED_RUNS = Prepared(Run.objects.filter(conversation__owner=slot("user"), state__in=Run.UNFINISHED))


class Refused(Exception):
    """Nothing was changed. The message tells the user why."""

    def __init__(self, message: str, field: str = "") -> None:
        """`field` names the input at fault, for a program."""
        super().__init__(message)
        self.field = field


class OverLimit(Refused):
    """The same would be taken later."""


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
            conversation.owner = user
            yield conversation
    except Conversation.DoesNotExist:
        raise Refused(_("This conversation doesn't exist.")) from None


def send(
    user: User,
    conversation_id: UUID,
    client_id: UUID,
    text: str,
    options: Options,
    attached: Sequence[Json] = (),
    decides: Container[int] | None = None,
) -> None:
    """Store a message, and start its run unless one is under way. A repeated `client_id` is ignored.

    The message denies or answers the waiting calls whose ids are in `decides`, or all of them if it is None.
    """
    with changing_own(user, conversation_id, may_be_new=True) as conversation:
        if not (conversation.revision > 1 and conversation.messages.filter(client_id=client_id).exists()):
            for source in media.sources_in(attached):
                if not files.exists(conversation_id, source["hash"]):
                    raise Refused(
                        _("The upload of %s has expired. Attach it again.") % source["name"], "attachments"
                    )
            run = enqueue(conversation, client_id, text, list(attached), options)
            if run.has_pending:
                _decide_by_message(run, clean(text), decides)


def enqueue(
    conversation: Conversation, client_id: UUID, text: str, attached: list[Json], options: Options
) -> Run:
    user, text = conversation.owner, checked_length(text)
    if not (text.strip() or attached):
        raise Refused(_("The message is empty."), "text")
    check_files(conversation, attached, options)
    check_send_rate(user)
    unfinished = _UNFINISHED_RUNS(user=user.pk)
    run = next((each for each in unfinished if each.conversation_id == conversation.pk), None)
    if run and Options.of(run).returns_to:  # The message would land on a branch without the later turns.
        raise Refused(_("This is Present's comparison. Wait for it to end, or stop it, and then send."))
    if run is None or run.state == Run.State.WAITING:
        _check_count(unfinished)
    blocks = [*attached, text_block(text)] if text.strip() else attached
    message = Message(kind=Message.Kind.USER, client_id=client_id, blocks=blocks, options=asdict(options))
    conversation.title = conversation.title or title_from(text if text.strip() else message.searchable_text)
    conversation.updated_at = timezone.now()
    if run is None:
        return lifecycle.begin(conversation, message)
    message.conversation, message.state = conversation, Message.State.PENDING
    message.save()
    run.conversation, run.has_pending = conversation, True
    run.save(update_fields=["has_pending"])
    lifecycle.wake(conversation)  # The run may be asleep, or Claude may be waiting.
    return run


def _decide_by_message(run: Run, text: str, decides: Container[int] | None) -> None:
    for call in run.tool_calls.filter(state=ToolCall.State.AWAITING_APPROVAL):
        if decides is not None and call.pk not in decides:
            continue
        if call.need and call.waits_for == "answer":  # A message is for Claude, and not for a server.
            while call.waits_for:
                needs.respond(run, call, {"action": "decline"}, "")
            continue
        if call.is_question:
            outcome = Outcome("success", f"The user answered with a message: {shorten(text, 500)}")
        else:
            outcome = Outcome(
                "denied", f"Error: The user denied this call, and wrote instead: {shorten(text, 500)}"
            )
        settle(run, call, run.conversation.owner, outcome)


def stop(user: User, conversation_id: UUID) -> None:
    with changing_own(user, conversation_id) as conversation:
        request_stop(conversation)


def request_stop(conversation: Conversation) -> None:
    if run := lifecycle.unfinished_run(conversation):
        lifecycle.return_pending(conversation)
        run.stop_requested, run.has_pending = True, False
        lifecycle.resume(run)


def take_back(user: User, conversation_id: UUID, client_id: UUID) -> None:
    """A tab takes a returned message for its composer. Only the first to ask gets it."""
    with changing_own(user, conversation_id) as conversation:
        message = conversation.messages.filter(client_id=client_id, state=Message.State.RETURNED).first()
        if message is None:
            raise Refused(_("Another tab has taken that message back."))
        message.state = Message.State.DISCARDED
        message.save(update_fields=["state"])


def cancel(user: User, conversation_id: UUID, call_id: int) -> None:
    """End one background call, and leave the run to go on."""
    with changing_own(user, conversation_id) as conversation:
        running = conversation.tool_calls.filter(state=ToolCall.State.RUNNING, is_cancellable=True)
        if running.filter(pk=call_id).update(cancel_requested=True):
            lifecycle.wake(conversation)


def go_on(user: User, conversation_id: UUID, options: Options) -> None:
    """Retry a failed run, or Continue one at the step limit. Either may be asleep, and not ended."""
    with changing_own(user, conversation_id) as conversation:
        run = lifecycle.unfinished_run(conversation) or lifecycle.run_ended_at_leaf(conversation)
        if run and run.can_go_on:
            if run.ended_at:
                check_run_count(user)
            check_files(conversation, [], options)
            before = Options.of(run)  # The user may have chosen another model to get past the failure.
            options = before if before.is_demo else replace(options, summarize=before.summarize)
            if before.returns_to is not None:  # It stays a comparison, but the user has come to its branch.
                options = replace(options, parallel=False, returns_to=0)
            lifecycle.reopen(run, options)


@transaction.atomic
def summarize(user: User, conversation_id: UUID, options: Options) -> Conversation:
    """Start a new conversation from a summary of this one."""
    with changing_own(user, conversation_id) as old:
        text = summaries.request_for(list(old.branch().messages()), with_calls=not old.hides_details())
    new = Conversation.objects.create(owner=user, title=_("%s (continued)") % shorten(old.title, 150))
    limit = settings.LIMITS.max_message_chars
    send(user, new.pk, uuid.uuid4(), shorten(text, limit), replace(options, summarize=True))
    return new


def check_run_count(user: User) -> None:
    _lock(user)
    _check_count(_UNFINISHED_RUNS(user=user.pk))


def _check_count(unfinished: list[Run]) -> None:
    limit = settings.LIMITS.max_runs
    if sum(run.state == Run.State.RUNNING for run in unfinished) >= limit:
        message = _("You have %d runs going, which is the limit (TOOLTRAIL_MAX_RUNS). Stop one, or wait.")
        raise OverLimit(message % limit)


def check_files(conversation: Conversation, attached: list[Json], options: Options) -> None:
    if len(attached) > (limit := settings.LIMITS.max_attachments):
        raise Refused(
            _("A message can have %d attachments at most (TOOLTRAIL_MAX_ATTACHMENTS).") % limit, "attachments"
        )
    if not options.is_demo and (reason := uploads.why_not(conversation, attached, options.model)):
        raise Refused(reason, "attachments")


def _lock(user: User) -> None:
    """Until the commit, so that two nodes can't both grant the user's last run or message."""
    on_postgresql(f"SELECT pg_advisory_xact_lock(1, {user.pk:d})")


def check_send_rate(user: User) -> None:
    _lock(user)
    limit, since = settings.LIMITS.max_sends_per_minute, timezone.now() - timedelta(minutes=1)
    recent = Message.objects.filter(conversation__owner=user, created_at__gt=since).exclude(client_id=None)
    if recent.count() >= limit:
        message = _("The limit is %d messages a minute (TOOLTRAIL_MAX_SENDS_PER_MINUTE). Wait a moment.")
        raise OverLimit(message % limit)


def checked_length(text: str) -> str:
    limit = settings.LIMITS.max_message_chars
    if len(text) > limit:
        message = _(
            "The message has %(length)s characters. The limit is %(limit)s (TOOLTRAIL_MAX_MESSAGE_CHARS)."
        )
        raise Refused(message % {"length": f"{len(text):,}", "limit": f"{limit:,}"}, "text")
    return clean(text)


def settle(run: Run, call: ToolCall, user: User, outcome: Outcome | None) -> None:
    """End a call that waited for this user. With no outcome, it is approved and may run."""
    call.decided_by, call.decided_at = user.get_username(), timezone.now()
    if outcome:
        results.record(call, outcome)
    else:
        call.state = ToolCall.State.QUEUED
        call.save()
    lifecycle.resume(run)
