"""The log of tool calls."""

from typing import Literal, Self

from django.db import models
from django.db.models.functions import Left
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from chatapp.claude.async_calls import WAIT
from chatapp.claude.blocks import Json, to_json
from chatapp.models.conversations import Conversation, Message
from chatapp.models.fields import JSONTextField
from chatapp.models.runs import Run

_COUNTED = ("state", "origin", "is_imported")


class ToolCallQuerySet(models.QuerySet["ToolCall"]):
    def with_head(self, length: int) -> Self:
        """Load the result's first `length` characters as `head`, not all of its megabytes."""
        return self.defer("result", "traceback").annotate(head=Left("result", length))


class ToolCall(models.Model):
    """One execution of a call block. Its toolUseId is unique only along a branch."""

    class State(models.TextChoices):
        QUEUED = "queued", _("queued")
        AWAITING_APPROVAL = "awaiting_approval", _("needs you")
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
    UNFINISHED = (State.QUEUED, State.AWAITING_APPROVAL, State.RUNNING)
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
    is_cancellable = models.BooleanField(default=False)  # Its tool was a background one when it started.
    is_question = models.BooleanField(default=False)  # It waits for the user's answer, which is its result.
    need = JSONTextField(default=dict)  # A tools.needs.Need: what it waits for, or last waited for.
    cancel_requested = models.BooleanField(default=False)
    ended_late = models.BooleanField(default=False)  # After Stop or its timeout: Claude first got an error.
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
    # The long columns come last: SQLite reads through a row to reach a column.
    input = models.TextField(_("input"))  # JSON text, or whatever Claude wrote in its place.
    traceback = models.TextField(_("traceback"), blank=True)
    result = models.TextField(_("result"), blank=True)

    objects = ToolCallQuerySet.as_manager()
    head: str
    result_words: str | None = None  # For the search index, if they were worked out beforehand.

    class Meta:
        verbose_name = _("tool call")
        verbose_name_plural = _("tool calls")
        default_permissions = ("view",)
        indexes = [  # The Overview counts from these alone.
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
    def waits_for(self) -> Literal["", "approval", "answer", "connection", "secret"]:
        """What it needs from its user now. `need` has the details, unless it is an approval or ask_user."""
        if self.state != self.State.AWAITING_APPROVAL:
            return ""
        return "answer" if self.is_question else self.need.get("kind", "approval")

    @property
    def open_question(self) -> tuple[str, Json]:
        """The key and the parameters of the first of a server's questions that has no response yet."""
        answered = self.need.get("responses", {})
        return next((key, each) for key, each in self.need["questions"].items() if key not in answered)

    @property
    def answers(self) -> list[dict[str, str]]:
        """Each of its server's questions that the user has answered, or declined with a blank answer."""
        return list(self.need.get("history", []))

    @answers.setter
    def answers(self, history: list[dict[str, str]]) -> None:
        self.need = self.need | {"history": history} if history else self.need

    @property
    def is_live(self) -> bool:
        """Its server has asked over the open request, so it is under way even while it waits."""
        return "live" in self.need and not self.is_finished

    @property
    def is_wait(self) -> bool:
        return self.is_async and self.name == WAIT
