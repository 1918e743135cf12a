"""A conversation is a tree of messages. Its `leaf` ends the branch that is shown."""

import json
import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from django.conf import settings
from django.contrib.auth.models import AnonymousUser
from django.db import connection, models
from django.db.models import QuerySet
from django.db.models.expressions import RawSQL
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from chatapp.claude import demo
from chatapp.claude.blocks import HistoryMessage, Json, text_of
from chatapp.models.about import About
from chatapp.models.fields import JSONTextField
from chatapp.users import User

T = TypeVar("T")


class ShownConversations(models.Manager["Conversation"]):
    def get_queryset(self) -> models.QuerySet["Conversation"]:
        return super().get_queryset().filter(erase_at=None)


class Conversation(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    # It goes with its owner, but not by a cascade: a site's admin would then list its messages and calls,
    # and let nobody delete the user. See chatapp.conversations.deletion.
    owner = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.DO_NOTHING,
        related_name="tooltrail_conversations",
        verbose_name=_("owner"),
    )
    title = models.CharField(_("title"), max_length=200)
    is_renamed = models.BooleanField(default=False)
    needs_title = models.BooleanField(default=False)  # A model is yet to be asked for one.
    is_pinned = models.BooleanField(default=False)
    leaf = models.ForeignKey("Message", models.SET_NULL, null=True, related_name="+")
    # Counts stored changes. A tab that has seen revision N needs only the messages marked above N,
    # unless the leaf has since moved to another branch.
    revision = models.BigIntegerField(default=0)
    branched_at_revision = models.BigIntegerField(default=0)
    # Of its and its sub-agents' model calls. See `ModelCall.add_to_total`.
    usage = JSONTextField(default=dict)
    created_at = models.DateTimeField(_("created"), default=timezone.now)
    updated_at = models.DateTimeField(_("last message"), default=timezone.now, db_index=True)
    imported_at = models.DateTimeField(_("imported"), null=True)
    allowed_tools = JSONTextField(default=list)  # Its owner has approved all their calls here in advance.
    # See `about`. They are names and no foreign key, so that the site can delete its object as before.
    about_model = models.CharField(max_length=200, blank=True)
    about_key = models.TextField(blank=True)
    about_name = models.TextField(_("about"), blank=True)
    # A sub-agent is a conversation too. It has the call that started it, and that call's conversation.
    parent_call = models.OneToOneField("ToolCall", models.CASCADE, null=True, related_name="sub_agent")
    parent = models.ForeignKey("self", models.CASCADE, null=True, related_name="sub_agents")
    has_sub_agents = models.BooleanField(default=False)  # If not, nobody need look for one.
    # Set while it is half imported or half deleted. It is then hidden, and a sweep erases it at this time.
    erase_at = models.DateTimeField(null=True, editable=False)

    objects = ShownConversations()
    with_hidden = models.Manager["Conversation"]()

    class Meta:
        verbose_name = _("conversation")
        verbose_name_plural = _("conversations")
        default_permissions = ("view", "delete")
        permissions = [("use_chat", "Can chat with Claude")]
        indexes = [models.Index(fields=["owner", "-is_pinned", "-updated_at"])]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("tooltrail:conversation", args=[self.id])

    @property
    def root(self) -> "Conversation":
        """The chat that it is, or is a sub-agent of. They share one lock, and one folder of files."""
        return self.parent or self

    @property
    def root_id(self) -> uuid.UUID:
        return self.parent_id or self.pk

    @classmethod
    def tree_of(cls, *ids: uuid.UUID) -> QuerySet["Conversation"]:
        """These, and their sub-agents."""
        return cls.with_hidden.filter(models.Q(pk__in=ids) | models.Q(parent__in=ids))

    @property
    def is_hidden_from_owner(self) -> bool:
        """A sub-agent's messages are a call's input and result, which a hidden trace doesn't show."""
        return bool(self.parent_id) and self.hides_details()

    @property
    def about(self) -> About | None:
        if self.about_model:
            return About(self.about_model, self.about_key, self.about_name)
        return None

    def set_about(self, about: About | None) -> None:
        if about:
            self.about_model = about.model
            self.about_key = about.key
            self.about_name = about.name

    def branch(self, leaf_id: int | None = None) -> "Branch":
        """By default, the one that is shown."""
        return Branch(self, leaf_id or self.leaf_id)

    def hides_details(self, reader: User | AnonymousUser | None = None) -> bool:
        """Whether a reader, by default its owner, may see only the names and states of calls.

        One assistant that hides them is enough.
        """
        if self.parent:
            return self.parent.hides_details(reader)
        hides = getattr(self, "uses_hiding_assistant", None)
        if hides is None:  # A feed annotates it.
            hides = self.assistant_uses.filter(assistant__shows_details=False).exists()
        return hides and not self.reads_all_details(reader or self.owner)

    def hides_sources(self) -> bool:
        """From those readers from whom it hides the details."""
        hiding = self.root.assistant_uses.filter(assistant__shows_details=False)
        return hiding.filter(assistant__shows_sources=False).exists()

    @staticmethod
    def reads_all_details(user: User | AnonymousUser) -> bool:
        return getattr(user, "is_staff", False) and user.has_perm("chatapp.view_conversation")

    def latest_leaf_under(self, message_id: int) -> int:
        in_tree = self.messages.filter(state__in=Message.IN_TREE).order_by("pk")
        newest_child = dict(in_tree.values_list("parent", "pk"))
        while message_id in newest_child:
            message_id = newest_child[message_id]
        return message_id

    def add(self, message: "Message", parent: "Message | None") -> "Message":
        """Store `message` under `parent`, and show the branch that it ends."""
        message.conversation = self
        message.parent = parent
        message.depth = parent.depth + 1 if parent else 0
        if parent and message.assistant is None:
            message.assistant = parent.assistant
        message.save()
        self.leaf = message
        return message

    def switch_to(self, leaf: "Message | None") -> None:
        self.leaf = leaf
        self.render_anew()

    def render_anew(self) -> None:
        """For a change that tabs can't follow message by message."""
        self.branched_at_revision = self.revision


class Message(models.Model):
    class Kind(models.TextChoices):
        USER = "user"
        ASSISTANT = "assistant"
        RESULTS = "results"  # The tool results for its parent. To the API, this too is the user's turn.
        LATE = "late"  # The final results of background calls. To the API, the user's turn as well.
        SUMMARY = "summary"  # Of an earlier conversation. It stands first, in the user's role.
        # Its first block is Claude's summary, which is only shown. The rest is what Claude goes on from.
        COMPACTION = "compaction"
        SUMMARY_REQUEST = "summary_request"  # An empty turn of the user's, who asks for a compaction.

    class State(models.TextChoices):
        PENDING = "pending"  # Sent during a run. It joins the tree when its turn comes.
        RETURNED = "returned"  # Pending when the run was stopped, and given back to the composer.
        OPEN = "open"  # Still streaming, or still waiting for results.
        DONE = "done"  # Its blocks never change again.
        DISCARDED = "discarded"  # An attempt that was made again, or a returned message. On no branch.

    OPENS_TURN = (Kind.USER, Kind.SUMMARY, Kind.SUMMARY_REQUEST)
    OF_CLAUDE = (Kind.ASSISTANT, Kind.SUMMARY)
    OF_RESULTS = (Kind.RESULTS, Kind.LATE)
    IN_TREE = (State.OPEN, State.DONE)

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="messages")
    parent = models.ForeignKey("self", models.DO_NOTHING, null=True, related_name="children")
    depth = models.IntegerField(default=0)
    kind = models.CharField(max_length=16, choices=Kind)
    state = models.CharField(max_length=16, choices=State, default=State.DONE)
    revision = models.BigIntegerField(default=0)
    client_id = models.UUIDField(null=True)  # Chosen by the sender, so that a repeat can be ignored.
    created_at = models.DateTimeField(null=True, default=timezone.now, db_index=True)
    model = models.CharField(max_length=200, blank=True)  # Which one wrote an assistant message.
    # The id of the Assistant of the branch's latest response, down to this message. 0 is the built-in one.
    assistant = models.BigIntegerField(null=True)
    # Its name, on the response where it changes.
    new_assistant = models.CharField(max_length=100, blank=True)
    # An `Ending`, if a turn has ended here unusually, or has ended while its run slept.
    ending = JSONTextField(default=dict)
    needs_indexing = models.BooleanField(default=False)  # See chatapp.db.indexing.
    has_decided = models.BooleanField(default=False)  # It has denied or answered a waiting call.
    results = models.ManyToManyField("ToolCall", related_name="result_messages")
    options = JSONTextField(default=dict)  # What the sender chose for the run that this message starts.
    withheld = JSONTextField(default=list)  # Indexes of the blocks that are shown but never sent.
    blocks = JSONTextField(default=list)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["conversation", "client_id"], name="sent_once")]
        indexes = [
            models.Index(fields=["conversation", "revision"]),
            models.Index(fields=["conversation", "state"]),
            models.Index(fields=["id"], condition=models.Q(needs_indexing=True), name="messages_to_index"),
        ]

    def __str__(self) -> str:
        return f"{self.kind} message {self.pk}"

    @property
    def is_scripted(self) -> bool:
        """The demo model wrote it. Wherever it is shown, that must be said."""
        return self.model == demo.MODEL

    @property
    def steers(self) -> bool:
        """It adds to the task that Claude was working on. If it is still pending, it is meant to."""
        return bool(self.options.get("steer"))

    @property
    def goes_on_with_a_task(self) -> bool:
        return self.steers or self.kind == self.Kind.SUMMARY_REQUEST

    @property
    def role(self) -> str:
        return "assistant" if self.kind == self.Kind.ASSISTANT else "user"

    @property
    def shown_in(self) -> int:
        """The message that this one is shown as a part of: for results, the response that asked for them."""
        if self.kind == self.Kind.RESULTS and self.parent_id:
            return self.parent_id
        return self.pk

    @property
    def text(self) -> str:
        return text_of(self.blocks[:1] if self.kind == self.Kind.COMPACTION else self.blocks)

    @property
    def searchable_text(self) -> str:
        """Its text, and the names of its files."""
        if self.kind == self.Kind.COMPACTION:  # It repeats other messages, and perhaps a hidden trace.
            return ""
        names = [
            block["source"].get("name", "") for block in self.blocks if block["type"] in ("image", "document")
        ]
        text = "".join(block["text"] if block["type"] == "text" else " " for block in self.blocks)
        return " ".join([text, *names]).strip()

    @property
    def sent_blocks(self) -> list[Json]:
        withheld = set(self.withheld)
        return [block for index, block in enumerate(self.blocks) if index not in withheld]

    def prompted_by(self) -> "Message":
        """The one that opens its turn. If a late result has woken Claude since, the one behind that call."""
        message = self
        while True:
            turn = self.conversation.branch(message.pk).messages(from_depth=message.depth)
            waking = turn.filter(kind=self.Kind.LATE, parent__kind=self.Kind.ASSISTANT).last()
            if waking is None:
                return turn[0]
            call = waking.results.filter(message__depth__lt=waking.depth).order_by("pk").last()
            if call is None:
                return turn[0]
            message = call.message

    def close(self, blocks: list[Json]) -> None:
        self.blocks = blocks
        self.state = self.State.DONE
        self.needs_indexing = bool(self.text)
        self.save(update_fields=["blocks", "withheld", "state", "needs_indexing", "revision"])


def split_into_turns(path: Iterable[T], kind_of: Callable[[T], str]) -> list[list[T]]:
    """A turn is a user's message and all that answers it. `path` is a branch's messages, or their ids."""
    turns: list[list[T]] = []
    for each in path:
        if not turns or kind_of(each) in Message.OPENS_TURN:
            turns.append([])
        turns[-1].append(each)
    return turns


_PATH_UP = """
    WITH RECURSIVE path (id, parent_id, depth, kind) AS (
        SELECT id, parent_id, depth, kind FROM chatapp_message WHERE id = %s
        UNION ALL
        SELECT m.id, m.parent_id, m.depth, m.kind FROM chatapp_message m JOIN path ON m.id = path.parent_id
        WHERE path.depth > ({}) OR path.kind NOT IN ('user', 'summary', 'summary_request')
    )
    SELECT id FROM path
"""
_HISTORY = """
    WITH RECURSIVE path (id, parent_id, depth) AS (
        SELECT id, parent_id, depth FROM chatapp_message WHERE id = %s
        UNION ALL
        SELECT m.id, m.parent_id, m.depth FROM chatapp_message m JOIN path ON m.id = path.parent_id
        WHERE path.depth > %s
    )
    SELECT id, depth, kind, model, withheld, blocks FROM chatapp_message
    WHERE id IN (SELECT id FROM path) ORDER BY depth
"""
# The blocks of results are long, and a transcript shows their ToolCalls instead.
_TO_SHOW = """
    SELECT id, conversation_id, parent_id, depth, kind, state, revision, client_id, model, ending, withheld,
        assistant, new_assistant, has_decided,
        (SELECT is_good FROM chatapp_rating WHERE message_id = chatapp_message.id) AS rated_good,
        (SELECT comment FROM chatapp_rating WHERE message_id = chatapp_message.id) AS rating_comment,
        CASE WHEN kind IN ('results', 'late') THEN '[]' ELSE blocks END AS blocks
    FROM chatapp_message WHERE id IN ({}) ORDER BY depth, id
"""
_LINKS = "SELECT id, depth, kind, state, revision FROM chatapp_message WHERE id IN ({}) ORDER BY depth, id"
_OURS = "FROM chatapp_message WHERE conversation_id = %s AND"
_WAITING = f"SELECT id {_OURS} state IN ('pending', 'returned')"
_LATEST = _PATH_UP.format("SELECT depth - %s FROM chatapp_message WHERE id = %s") + f" UNION {_WAITING}"
_CHANGED = _PATH_UP.format(f"SELECT min(depth) {_OURS} revision > %s") + f" UNION {_WAITING}"
_CHANGED += f" UNION SELECT id {_OURS} revision > %s AND state = 'discarded'"


class Link(NamedTuple):
    """A message without its content. A turn may have thousands, of which a page shows few."""

    id: int
    depth: int
    kind: str
    state: str
    revision: int


def to_show(ids: Sequence[int]) -> list[Message]:
    """In order, with only what a transcript needs of each."""
    if not ids:
        return []
    return list(Message.objects.raw(_TO_SHOW.format(", ".join(["%s"] * len(ids))), list(ids)))


@dataclass(frozen=True)
class Branch:
    """The messages from a conversation's root down to one of them.

    Planning, rendering and export each take one, so none of them depends on which branch is shown.
    """

    conversation: Conversation
    leaf_id: int | None  # None in a conversation that has no message yet.
    # A `history` that this one probably begins with, to save loading it.
    earlier: Sequence[HistoryMessage] = ()

    def messages(self, from_depth: int = 0) -> QuerySet[Message]:
        """In order, from the start of the turn that holds `from_depth`."""
        path = RawSQL(_PATH_UP.format("%s"), [self.leaf_id, from_depth])
        return Message.objects.filter(pk__in=path).order_by("depth")

    def history(self) -> list[HistoryMessage]:
        """What a request is built from. A long branch would take five times as long to load as models."""
        with connection.cursor() as cursor:
            cursor.execute(_HISTORY, [self.leaf_id, len(self.earlier) - 1])
            rows = cursor.fetchall()
        first_id, first_depth = rows[0][:2] if rows else (0, 0)
        if first_depth and self.earlier[first_depth].id != first_id:
            return Branch(self.conversation, self.leaf_id).history()
        history = list(self.earlier[:first_depth])
        for pk, depth, kind, model, withheld, text in rows:
            blocks = json.loads(text)
            if withheld != "[]":
                indexes = set(json.loads(withheld))
                blocks = [block for index, block in enumerate(blocks) if index not in indexes]
            role = "assistant" if kind == "assistant" else "user"
            is_a = {
                "is_late": kind == "late",
                "is_summary": kind == "summary",
                "is_compaction": kind == "compaction",
            }
            history.append(HistoryMessage(depth, role, blocks, id=pk, model=model, **is_a))
        return history

    def sub_agents(self, from_depth: int = 0) -> QuerySet[Any]:
        """Those that it answers with, in order, each with the `depth` of its call."""
        answering = self.messages(from_depth).filter(kind=Message.Kind.RESULTS)
        used = self.conversation.sub_agents.filter(parent_call__result_messages__in=answering)
        return used.annotate(depth=models.F("parent_call__message__depth")).order_by(
            "depth", "parent_call__index"
        )

    def in_context(self) -> QuerySet[Message]:
        """Its messages from the last compaction on."""
        last = self.messages().filter(kind=Message.Kind.COMPACTION).values_list("depth", flat=True).last()
        return self.messages().filter(depth__gte=last or 0)

    def to_show(self, from_depth: int = 0) -> list[Message]:
        """`messages`, with only what a transcript needs of each."""
        return list(Message.objects.raw(_TO_SHOW.format(_PATH_UP.format("%s")), [self.leaf_id, from_depth]))

    def links(self, from_depth: int = 0) -> list[Link]:
        return self._links(_PATH_UP.format("%s"), from_depth)

    def latest_links(self, count: int) -> list[Link]:
        """The turns that hold the last `count` messages, and the messages that wait for a turn."""
        return self._links(_LATEST, count - 1, self.leaf_id, self.conversation.pk.hex)

    def changed_links(self, since: int) -> list[Link]:
        """The turns from the first that changed after `since`, and messages that wait or were discarded."""
        id_ = self.conversation.pk.hex
        return self._links(_CHANGED, id_, since, id_, id_, since)

    def _links(self, ids: str, *parameters: int | str | None) -> list[Link]:
        with connection.cursor() as cursor:
            cursor.execute(_LINKS.format(ids), [self.leaf_id, *parameters])
            return [Link(*row) for row in cursor.fetchall()]
