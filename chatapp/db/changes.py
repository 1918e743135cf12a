"""Changing a conversation so that its tabs follow."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from uuid import UUID

from django.db.models import Model, Q
from django.db.models.signals import post_save, pre_save
from django.dispatch import receiver
from django.utils.translation import gettext as _

from chatapp.db import events
from chatapp.db.transactions import LIMIT_IDLE_TIME, on_postgresql, writing
from chatapp.errors import Deleted, Refused
from chatapp.models import Conversation, DeletedConversation, Message, Run, ToolCall
from chatapp.users import User

# SQLite needs no such statement: its transactions take the one write lock as they begin.
_LOCK = f"""
    {LIMIT_IDLE_TIME}
    FROM chatapp_conversation
    WHERE id = (SELECT coalesce(parent_id, id) FROM chatapp_conversation WHERE id = %s) FOR NO KEY UPDATE
"""


@dataclass
class _Change:
    revision: int
    stamped: set[int | None] = field(default_factory=set)  # Messages. None is the rest, such as the title.
    written: set[int | None] = field(default_factory=set)  # Those that need no statement for their stamp.
    conversations: dict[Conversation, Callable[[], list[str]]] = field(default_factory=dict)  # See `_watch`.
    is_at_rest: bool = False


_under_way: ContextVar[_Change | None] = ContextVar("change", default=None)


@contextmanager
def changing(conversation_id: UUID, first: Callable[[], object] = lambda: None) -> Iterator[Conversation]:
    """Lock a conversation, and change it in one transaction under a new revision.

    Each row that is saved meanwhile stamps the message that shows it, and tabs render those again.
    `QuerySet.update()` and `bulk_create()` stamp nothing, so call `stamp` if a tab shows what they change.
    A chat and its sub-agents have one lock and one count of revisions, so any of them can `include` another.
    `first` is called in the transaction before the lock is taken, and may create the conversation.
    """
    with writing():
        first()
        on_postgresql(_LOCK, [conversation_id])
        conversation = Conversation.objects.get(pk=conversation_id)
        with _revising(conversation):
            stamp(None)
            yield conversation


@contextmanager
def changing_run(conversation_id: UUID, which: Q) -> Iterator[Run]:
    """The same, and load the one run that fits `which` once the lock is held. Its changes are saved too.

    A transition that changes nothing which is shown makes no revision.
    """
    with writing():
        on_postgresql(_LOCK, [conversation_id])
        run = Run.objects.select_related("conversation__owner", "head").get(
            which, conversation=conversation_id
        )
        if run.conversation.erase_at:
            raise Conversation.DoesNotExist
        with _revising(run.conversation) as change:
            changed_fields = _watch(run)
            yield run
            run.save(update_fields=changed_fields())
            change.is_at_rest = run.state != Run.State.RUNNING


def stamp(message_id: int | None) -> None:
    if change := _under_way.get():
        change.stamped.add(message_id)


def include(conversation: Conversation) -> None:
    """The change under way is also one of this conversation, which is of the same tree."""
    change = _under_way.get()
    if change and conversation not in change.conversations:
        conversation.revision = change.revision
        change.conversations[conversation] = _watch(conversation)


@contextmanager
def _revising(conversation: Conversation) -> Iterator[_Change]:
    change = _Change(conversation.root.revision + 1)
    token = _under_way.set(change)
    try:
        include(conversation)
        include(conversation.root)
        yield change
    finally:
        _under_way.reset(token)
    changed = {each: changed_fields() for each, changed_fields in change.conversations.items()}
    if not (change.stamped or any(changed.values())):
        return
    for each, fields in changed.items():
        each.save(update_fields=["revision", *fields])
        events.publish_on_commit(events.Changed(each.pk, change.is_at_rest and each == conversation))
    unwritten = [pk for pk in change.stamped - change.written if pk is not None]
    if unwritten:
        Message.objects.filter(pk__in=unwritten).update(revision=change.revision)
    if delegated := [each.parent_call_id for each in changed if each.parent_call_id]:  # Their rows show them.
        Message.objects.filter(tool_calls__in=delegated).update(revision=change.revision)


def _watch(row: Model) -> Callable[[], list[str]]:
    """Returns a function that names the fields which were set to something else since."""
    before = {each.attname: getattr(row, each.attname) for each in row._meta.concrete_fields}
    return lambda: [name for name, value in before.items() if getattr(row, name) != value]


def _is_on_a_branch(message: Message) -> bool:
    """A discarded response counts too. A message that waits for its turn is in the status item."""
    return bool(message.parent_id) or message.state in Message.IN_TREE


@receiver(pre_save, sender=Message)
def _set_revision(instance: Message, **details: object) -> None:
    change = _under_way.get()
    if change and _is_on_a_branch(instance):
        instance.revision = change.revision


@receiver(post_save, sender=Conversation)
@receiver(post_save, sender=Message)
@receiver(post_save, sender=Run)
@receiver(post_save, sender=ToolCall)
def _stamp(instance: Model, update_fields: frozenset[str] | None, **details: object) -> None:
    match instance:
        case Message() if (change := _under_way.get()) and _is_on_a_branch(instance):
            stamp(instance.pk)
            if update_fields is None or "revision" in update_fields:
                # Results are shown as a part of their parent, so their stamp serves for both.
                change.written |= {instance.pk, instance.shown_in}
        case Message() | Conversation():
            stamp(None)
        case ToolCall():
            stamp(instance.message_id)
        case Run() if not (update_fields and update_fields <= Run.OWNERSHIP_FIELDS):
            stamp(instance.head_id)


def check_not_deleted(conversation_id: UUID) -> None:
    if DeletedConversation.objects.filter(pk=conversation_id).exists():
        raise Deleted(_("This conversation was deleted. Start a new one."))


@contextmanager
def changing_own(
    user: User, conversation_id: UUID, may_be_new: bool = False, may_be_sub_agent: bool = False
) -> Iterator[Conversation]:
    def create() -> None:
        if may_be_new:
            Conversation.with_hidden.bulk_create(
                [Conversation(conversation_id, user.pk)], ignore_conflicts=True
            )

    try:
        with changing(conversation_id, first=create) as conversation:
            if conversation.owner_id != user.pk:
                raise Conversation.DoesNotExist
            if conversation.parent_id and not may_be_sub_agent:
                raise Refused(_("This is a sub-agent. Do that in the chat that it works for."))
            if may_be_new and conversation.leaf_id is None:
                check_not_deleted(conversation_id)
            conversation.owner = user
            yield conversation
    except Conversation.DoesNotExist:
        raise Refused(_("This conversation doesn't exist.")) from None
