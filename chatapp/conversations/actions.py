"""What a person can do to a conversation. Each is a database write; the run's owner is only woken."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, replace
from uuid import UUID

from django.utils import timezone
from django.utils.translation import gettext as _

from chatapp import waits
from chatapp.claude import media
from chatapp.claude.blocks import Json, text_block
from chatapp.conf import config
from chatapp.conversations import decisions, limits
from chatapp.conversations.titles import title_from
from chatapp.db.changes import changing_own
from chatapp.errors import Refused
from chatapp.models import About, Conversation, Message, Run, ToolCall, stored_files
from chatapp.models.runs import MENDED_BY_A_SUMMARY
from chatapp.runs import lifecycle, results
from chatapp.toolbox import call_errors
from chatapp.toolbox.options import Options
from chatapp.users import User
from chatapp.waits import typed_text
from tools.text import clean


def send(
    user: User,
    conversation_id: UUID,
    client_id: UUID,
    text: str,
    options: Options,
    attached: Sequence[Json] = (),
    decides: Collection[int] | None = None,
    about: About | None = None,
) -> None:
    """Store a message, and start its run unless one is under way. A repeated `client_id` is ignored.

    The message denies or answers the waiting calls whose ids are in `decides`, or all of them if it is None.
    Only a conversation's first message says what it is `about`.
    """
    with changing_own(user, conversation_id, may_be_new=True) as conversation:
        if conversation.leaf_id is None:
            conversation.set_about(about)
        if not (conversation.revision > 1 and conversation.messages.filter(client_id=client_id).exists()):
            for source in media.sources_in(attached):
                if not stored_files.exists(conversation_id, source["hash"]):
                    raise Refused(
                        _("The upload of %s has expired. Attach it again.") % source["name"], "attachments"
                    )
            run = enqueue(conversation, client_id, text, list(attached), options)
            if run.has_pending and decisions.by_message(run, clean(text), decides):
                conversation.messages.filter(client_id=client_id).update(has_decided=True)


def enqueue(
    conversation: Conversation, client_id: UUID, text: str, attached: list[Json], options: Options
) -> Run:
    """Check that the user may send this now, and store it."""
    user = conversation.owner
    text = checked_text(text, may_be_empty=bool(attached))
    limits.check_can_be_sent(conversation, attached, options)
    limits.check_send_rate(user)
    unfinished = limits.unfinished_runs(user)
    run = next((each for each in unfinished if each.conversation_id == conversation.pk), None)
    if run and run.returns_to:  # The message would land on a branch without the later turns.
        raise Refused(_("This is Present's comparison. Wait for it to end, or stop it, and then send."))
    if run is None or run.state == Run.State.WAITING:
        limits.check_count_of(unfinished)
    return store(conversation, run, client_id, text, attached, options)


def checked_text(text: str, may_be_empty: bool = False) -> str:
    text = typed_text.checked_length(text)
    if not (text.strip() or may_be_empty):
        raise Refused(_("The message is empty."), "text")
    return text


def store(
    conversation: Conversation,
    run: Run | None,
    client_id: UUID,
    text: str,
    attached: list[Json],
    options: Options,
) -> Run:
    """The message waits for its turn if `run`, the conversation's unfinished one, is there."""
    going = Options.of(run) if run else None
    is_alike = going and (going.assistant, going.provider) == (options.assistant, options.provider)
    options = replace(
        options,
        steer=options.steer and bool(is_alike) and options.provider.follows_assistants,  # No script can be.
        long_cache=options.long_cache and conversation.leaf_id is not None,  # Many chats have one turn.
    )
    blocks = [*attached, text_block(text)] if text.strip() else attached
    message = Message(kind=Message.Kind.USER, client_id=client_id, blocks=blocks, options=asdict(options))
    if not conversation.title:
        conversation.title = title_from(text if text.strip() else message.searchable_text)
        conversation.needs_title = config().titles
    conversation.updated_at = timezone.now()
    if run is None:
        return lifecycle.begin(conversation, message)
    message.conversation = conversation
    message.state = Message.State.PENDING
    message.save()
    run.conversation = conversation
    run.has_pending = True
    run.save(update_fields=["has_pending"])
    if options.steer and options.tools_off:
        lifecycle.switch_off(run, options.tools_off)
    waiting = ToolCall.objects.in_tree_of(conversation).filter(state=ToolCall.State.WAITING)
    if any(map(waits.is_for_others, waiting)):
        lifecycle.resume(run)  # The chat goes on beside such a call.
    lifecycle.wake(conversation)  # The run may be asleep, or Claude may be waiting.
    return run


def stop(user: User, conversation_id: UUID) -> None:
    with changing_own(user, conversation_id, may_be_sub_agent=True) as conversation:
        request_stop(conversation)


def request_stop(conversation: Conversation) -> None:
    if run := lifecycle.unfinished_run(conversation):
        lifecycle.return_pending(conversation)
        lifecycle.request_stop(run)


def take_back(user: User, conversation_id: UUID, client_id: UUID) -> None:
    """A tab takes a returned message for its composer. Only the first to ask gets it."""
    with changing_own(user, conversation_id) as conversation:
        message = conversation.messages.filter(client_id=client_id, state=Message.State.RETURNED).first()
        if message is None:
            raise Refused(_("Another tab has taken that message back."))
        message.state = Message.State.DISCARDED
        message.save(update_fields=["state"])


def unsend(user: User, conversation_id: UUID, message_id: int) -> None:
    """Return a message that waits for Claude to the composer."""
    with changing_own(user, conversation_id) as conversation:
        pending = conversation.messages.filter(state=Message.State.PENDING)
        if pending.filter(pk=message_id, has_decided=True).exists():
            raise Refused(_("That message has denied or answered a call, so it can't be taken back."))
        if not pending.filter(pk=message_id).update(state=Message.State.RETURNED):
            raise Refused(_("That message no longer waits."))
        conversation.runs.filter(state__in=Run.UNFINISHED).update(has_pending=pending.exists())


def cancel(user: User, conversation_id: UUID, call_id: int) -> None:
    """End one background call or sub-agent, and leave the run to go on."""
    with changing_own(user, conversation_id, may_be_sub_agent=True) as conversation:
        call = ToolCall.objects.in_tree_of(conversation).filter(pk=call_id).first()
        if call is None:
            return
        if call.awaits_sub_agent:
            request_stop(call.sub_agent)
        elif call.is_delegated and call.state == ToolCall.State.QUEUED:
            results.record(call, call_errors.SUB_AGENT_STOPPED)
            lifecycle.wake(conversation)
        elif call.is_cancellable and call.state == ToolCall.State.RUNNING:
            ToolCall.objects.filter(pk=call_id).update(cancel_requested=True)
            lifecycle.wake(call.conversation)


def go_on(user: User, conversation_id: UUID, options: Options) -> None:
    """Retry a failed run, or Continue one at a limit. Either may be asleep, and not ended."""
    with changing_own(user, conversation_id) as conversation:
        run = lifecycle.run_at_leaf(conversation)
        if run and run.ending and run.ending.can_go_on:
            _go_on(conversation, run, options)


def _go_on(conversation: Conversation, run: Run, options: Options) -> None:
    if run.ended_at:
        limits.check_run_count(conversation.owner)
    limits.check_can_be_sent(conversation, [], options)
    before = Options.of(run)  # The user may have chosen another model to get past the failure.
    if before.provider.follows_assistants:
        options = replace(options, long_cache=before.long_cache)
    else:
        options = before
    if run.returns_to is not None:  # It stays a comparison, but the user has come to its branch.
        options = replace(options, parallel=False)
        run.returns_to = 0
    lifecycle.reopen(run, options)


def summarize(user: User, conversation_id: UUID, options: Options) -> None:
    """Have Claude go on from a summary. A turn that is under way, or has failed for its history, goes on."""
    with changing_own(user, conversation_id) as conversation:
        run = lifecycle.run_at_leaf(conversation)
        if run and run.ending and run.ending.reason in MENDED_BY_A_SUMMARY:
            run.wants_summary = True
            _go_on(conversation, run, options)
        elif run and run.state in Run.UNFINISHED:
            run.wants_summary = True
            run.save(update_fields=["wants_summary"])
        elif not conversation.branch().in_context().filter(kind=Message.Kind.ASSISTANT).exists():
            raise Refused(_("There is nothing new to summarize."))
        else:
            limits.check_run_count(user)
            lifecycle.begin(conversation, Message(kind=Message.Kind.SUMMARY_REQUEST, options=asdict(options)))
