"""The log of tool calls."""

from functools import cached_property
from typing import Self

from django.conf import settings
from django.db import models
from django.db.models.functions import Left
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from chatapp.claude.async_calls import WAIT
from chatapp.claude.blocks import to_json
from chatapp.models.conversations import Conversation, Message
from chatapp.models.fields import JSONTextField
from chatapp.models.runs import Run

_COUNTED = ("state", "origin", "is_imported")


class ToolCallQuerySet(models.QuerySet["ToolCall"]):
    def in_tree_of(self, conversation: Conversation) -> Self:
        """Its own, and its sub-agents'."""
        if not conversation.has_sub_agents:
            return self.filter(conversation=conversation)
        return self.filter(conversation__in=Conversation.tree_of(conversation.pk))

    def with_sub_agents_of(self, calls: "ToolCallQuerySet") -> Self:
        """Those calls, and the ones that their sub-agents have made."""
        ids = calls.order_by().values("pk")
        own = Conversation.with_hidden.filter(parent_call__in=ids)
        return self.filter(models.Q(pk__in=ids) | models.Q(conversation__in=own))

    def with_head(self, length: int) -> Self:
        """Load the result's first `length` characters as `head`, not all of its megabytes."""
        return self.defer("result", "traceback").annotate(head=Left("result", length))


class ToolCall(models.Model):
    """One execution of a call block. Its toolUseId is unique only along a branch."""

    class State(models.TextChoices):
        QUEUED = "queued", _("queued")
        WAITING = "awaiting_approval", _("needs you")
        RUNNING = "running", _("running")
        SUCCESS = "success", _("success")
        ERROR = "error", _("error")
        DENIED = "denied", _("denied")
        CANCELLED = "cancelled", _("cancelled")
        INTERRUPTED = "interrupted", _("interrupted")

    class Origin(models.TextChoices):
        """What a person did to get this execution. Blank if it is simply Claude's call."""

        RERUN = "rerun", _("run again by a person")
        EDITED = "edited", _("input edited by a person")
        REPLACED = "replaced", _("result written by a person")

    OWN_INPUT = (Origin.EDITED, Origin.REPLACED)  # Its input may differ from its block's.
    BEING_JUDGED = {"is_running": True}
    UNFINISHED = (State.QUEUED, State.WAITING, State.RUNNING)
    FAILED = (State.ERROR, State.INTERRUPTED)
    # A result that a person wrote says nothing about the tool.
    MADE_HERE = models.Q(is_imported=False) & ~models.Q(origin=Origin.REPLACED)

    conversation = models.ForeignKey(
        Conversation, models.CASCADE, related_name="tool_calls", verbose_name=_("conversation")
    )
    run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="tool_calls")
    message = models.ForeignKey(Message, models.CASCADE, related_name="tool_calls")
    index = models.IntegerField()  # Of its block in the message.
    tool_use_id = models.CharField("toolUseId", max_length=255, db_index=True)
    name = models.CharField(_("tool"), max_length=128, db_index=True)
    state = models.CharField(_("state"), max_length=20, choices=State, default=State.QUEUED, db_index=True)
    by_server = models.BooleanField(_("run by Anthropic"), default=False)
    is_imported = models.BooleanField(default=False)
    read_only = models.BooleanField(default=False)  # As the tool was when this started.
    # A call of a background tool or of the wait tool, in answer to a request that declared the latter.
    is_async = models.BooleanField(default=False)
    is_delegated = models.BooleanField(default=False)  # A sub-agent works on it, or will once there is room.
    is_cancellable = models.BooleanField(default=False)  # Its tool was a background one when it started.
    has_waited = models.BooleanField(default=False)  # If not, it has no Wait, and nobody need look for one.
    is_judged = models.BooleanField(default=False)  # If so, it has a Decision.
    ruling = JSONTextField(default=dict)  # What its tool's rule said of its input. See tools.approvals.
    cancel_requested = models.BooleanField(default=False)
    ended_late = models.BooleanField(default=False)  # After Stop or its timeout: Claude first got an error.
    needs_indexing = models.BooleanField(default=False)  # See chatapp.db.indexing.
    origin = models.CharField(_("changed"), max_length=16, choices=Origin, blank=True)
    decided_by = models.CharField(_("decided by"), max_length=150, blank=True)
    decided_at = models.DateTimeField(_("decided"), null=True)
    created_at = models.DateTimeField(_("requested"), null=True, default=timezone.now)
    started_at = models.DateTimeField(_("started"), null=True)
    ended_at = models.DateTimeField(_("ended"), null=True)
    ahead_until = models.DateTimeField(null=True)  # The end of Claude's response, if it started before that.
    # When Claude was given a `running` result for it.
    background_at = models.DateTimeField(_("went to the background"), null=True)
    seconds = models.FloatField(_("duration"), null=True, db_index=True)
    progress = models.CharField(max_length=200, blank=True)
    result_size = models.IntegerField(default=0)
    sent_size = models.IntegerField(null=True)  # How much of the result Claude got, if not all of it.
    images = JSONTextField(default=list)  # Blocks that go with the result's text.
    outputs = JSONTextField(default=list)  # The tables and files that it has handed to the user.
    sources = JSONTextField(default=list)  # Where those that it has found lie in `result`. See tools.sources.
    # The long columns come last: SQLite reads through a row to reach a column.
    input = models.TextField(_("input"))  # JSON text, or whatever Claude wrote in its place.
    traceback = models.TextField(_("traceback"), blank=True)
    result = models.TextField(_("result"), blank=True)

    objects = ToolCallQuerySet.as_manager()
    head: str
    sub_run: Run | None = None  # Its sub-agent's, while that works. `runs.sub_agents.follow` loads it.

    class Meta:
        verbose_name = _("tool call")
        verbose_name_plural = _("tool calls")
        default_permissions = ("view",)
        indexes = [
            models.Index(fields=["id"], condition=models.Q(needs_indexing=True), name="tool_calls_to_index"),
            # The Overview counts from these alone.
            models.Index(fields=["created_at", "seconds", *_COUNTED], name="tool_calls_by_time"),
            models.Index(fields=["name", "seconds", "created_at", *_COUNTED], name="tool_calls_by_name"),
        ]

    def __str__(self) -> str:
        return f"{self.name} {self.tool_use_id}"

    @property
    def has_edited_input(self) -> bool:
        """A result that was replaced after Edit input keeps that input."""
        if self.origin == self.Origin.REPLACED:
            return self.input != to_json(self.message.blocks[self.index]["input"])
        return self.origin == self.Origin.EDITED

    @property
    def is_finished(self) -> bool:
        return self.state not in self.UNFINISHED

    @property
    def is_being_judged(self) -> bool:
        """What is running for it is its rule, and not yet its tool."""
        return bool(self.ruling == self.BEING_JUDGED)

    @property
    def is_executing(self) -> bool:
        """Its tool is at work. That can go on during a wait, if a server asks over the open request."""
        if self.state == self.State.WAITING:
            return self.started_at is not None
        return self.state == self.State.RUNNING and not (self.is_wait_tool or self.is_delegated)

    @property
    def awaits_sub_agent(self) -> bool:
        return self.is_delegated and self.state == self.State.RUNNING

    @property
    def needs_a_person(self) -> bool:
        """It waits for one, or its sub-agent does."""
        if self.awaits_sub_agent and self.sub_run:
            return self.sub_run.state == Run.State.WAITING
        return self.state == self.State.WAITING

    @cached_property
    def wait_rows(self) -> list["Wait"]:
        """Oldest first. `chatapp.waits.of` gives each its kind's rules."""
        if not self.has_waited:
            return []
        return list(self.waits.order_by("pk"))

    @property
    def is_wait_tool(self) -> bool:
        """A call of the API's `wait` tool is only a row: nothing executes for it."""
        return self.is_async and self.name == WAIT


class Wait(models.Model):
    """One thing that a call has needed from a person. `chatapp.waits` has a class for each kind.

    A call is in the state WAITING for as long as it has one that isn't settled. If it ends meanwhile, as at
    Stop, that one stays unsettled.
    """

    call = models.ForeignKey(ToolCall, models.CASCADE, related_name="waits")
    kind = models.CharField(max_length=40)
    asked_of = models.ForeignKey(settings.AUTH_USER_MODEL, models.DO_NOTHING, related_name="+")
    request = JSONTextField(default=dict)
    response = JSONTextField(default=dict)
    settled_at = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.kind} for call {self.call_id}"
