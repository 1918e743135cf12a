"""A run is one turn of the user's: model calls and tool calls, until Claude is done.

While one of its background calls is open it stays unfinished, and takes the user's next turns too.
"""

from dataclasses import asdict, dataclass
from enum import StrEnum, auto

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from chatapp.claude import demo
from chatapp.models.assistants import Assistant
from chatapp.models.conversations import Branch, Conversation, Message
from chatapp.models.fields import JSONTextField


class Reason(StrEnum):
    """Why a run ended or is retrying. The values are public: a program gets them in the `done` frame."""

    # A model call failed: one for each chatapp.claude.failures.Cause.
    RATE_LIMIT = auto()
    OVERLOADED = auto()
    SERVER = auto()
    CONNECTION = auto()
    SILENCE = auto()
    CUT_OFF = auto()
    CREDENTIALS = auto()
    PERMISSION = auto()
    WORKSPACE = auto()
    WEB_SEARCH_OFF = auto()
    WEB_FETCH_OFF = auto()
    BILLING = auto()
    UNKNOWN_MODEL = auto()
    TOO_LONG = auto()
    SIGNATURE = auto()
    SETUP = auto()
    TOOL = auto()
    REFUSED = auto()
    # A response ended in an unusual way.
    MAX_TOKENS = auto()
    MODEL_CONTEXT_WINDOW_EXCEEDED = auto()
    REFUSAL = auto()
    SCHEMA_ENFORCEMENT_FAILED = auto()
    UNKNOWN_STOP = auto()
    EMPTY = auto()
    # A person or Tooltrail ended it.
    STOPPED = auto()
    STEP_LIMIT = auto()
    COST_LIMIT = auto()
    SPENDING_LIMIT = auto()
    NO_SUMMARY = auto()
    ASSISTANT_DELETED = auto()
    CRASHES = auto()
    DATABASE = auto()
    INTERNAL = auto()


# Asking again may never get past these, but a request that begins at a summary may.
MENDED_BY_A_SUMMARY = (Reason.REFUSED, Reason.TOO_LONG)


@dataclass(frozen=True)
class Ending:
    """How a turn ended. It is stored on the turn's last message, and only `runs.lifecycle` writes one."""

    state: str  # The Run.State in which it leaves its run, once no background call is open.
    reason: str = ""  # A Reason. Blank if Claude simply finished.
    detail: str = ""
    model: str = ""

    @classmethod
    def of(cls, message: Message | None) -> "Ending | None":
        if message and message.ending:
            return cls(**message.ending)
        return None

    @property
    def can_go_on(self) -> bool:
        """By Retry or Continue."""
        return self.state in (Run.State.FAILED, Run.State.PAUSED) or self.reason == Reason.EMPTY


@dataclass(frozen=True)
class Tally:
    """How far the work on a user's message has got. It goes on through Continue, and through steering."""

    since: float = 0  # A timestamp. With none, the run's start.
    steps: int = 0
    calls: int = 0  # These and the dollars include its sub-agents'.
    sub_agents: int = 0
    dollars: float = 0
    context: int | None = None  # How full Claude's context is, in percent.
    spent: float = 0  # The dollars that count toward the cost limit. Continue resets it.


class Run(models.Model):
    class State(models.TextChoices):
        RUNNING = "running", _("running")
        SLEEPING = "sleeping", _("waiting for background calls")  # Claude's turn is over.
        WAITING = "waiting", _("waiting for approval")  # Nothing can go on until a person acts.
        DONE = "done", _("done")
        STOPPED = "stopped", _("stopped")
        FAILED = "failed", _("failed")
        PAUSED = "paused", _("paused")

    AT_WORK = (State.RUNNING, State.SLEEPING)  # It needs an owner.
    UNFINISHED = (*AT_WORK, State.WAITING)
    OWNERSHIP_FIELDS = frozenset({"epoch", "writes", "lease_until", "crashes"})  # No page shows them.

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="runs")
    state = models.CharField(_("state"), max_length=16, choices=State, default=State.RUNNING, db_index=True)
    options = JSONTextField(default=dict)  # See chatapp.toolbox.options.
    steps = models.IntegerField(default=0)  # Responses since it began, or since Continue.
    counts = JSONTextField(default=dict)  # See `tally`.
    wants_summary = models.BooleanField(default=False)  # Its next or present request is for one.
    stop_requested = models.BooleanField(default=False)
    has_pending = models.BooleanField(default=False)  # Whether a message waits for its turn.
    waits_for_others = models.BooleanField(default=False)  # If it is WAITING, that is only for approvers.
    has_server_calls = models.BooleanField(default=False)  # If so, one of them may still lack its result.
    open_calls = JSONTextField(default=list)  # Background ToolCalls whose final results Claude hasn't got.
    slept_at = models.DateTimeField(null=True)
    # Why it is retrying, or for the log, why it ended. Pages read each turn's `Ending` instead.
    reason = models.CharField(max_length=40, blank=True)
    detail = models.TextField(blank=True)
    retries = models.IntegerField(default=0)
    retry_at = models.DateTimeField(null=True)
    # The message that it goes on from, or at which it ended.
    head = models.ForeignKey(Message, models.SET_NULL, null=True, related_name="+")
    # Set for Present's comparison: the id of the leaf that is shown again when it ends, or 0 to stay.
    returns_to = models.BigIntegerField(null=True)
    # Each new owner raises the epoch, and each write checks it. See chatapp.runs.ownership.
    epoch = models.IntegerField(default=0)
    writes = models.IntegerField(default=0)  # By the present owner.
    lease_until = models.DateTimeField(null=True)
    crashes = models.IntegerField(default=0)
    started_at = models.DateTimeField(_("started"), default=timezone.now)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name = _("run")
        verbose_name_plural = _("runs")
        default_permissions = ()
        permissions = [("stop_run", "Can stop anyone's run")]
        constraints = [
            models.UniqueConstraint(
                fields=["conversation"],
                condition=models.Q(state__in=["running", "sleeping", "waiting"]),
                name="one_unfinished_run",
            )
        ]

    def __str__(self) -> str:
        return f"run {self.pk}"

    @property
    def ending(self) -> Ending | None:
        """Of the turn at its head. If an unfinished run has one, only background calls keep it going."""
        return Ending.of(self.head)

    @property
    def tally(self) -> Tally:
        return Tally(**self.counts)

    @tally.setter
    def tally(self, tally: Tally) -> None:
        self.counts = asdict(tally)

    @property
    def public_state(self) -> str:
        """For programs and exports, a run that sleeps is still running."""
        if self.state == self.State.SLEEPING:
            return self.State.RUNNING
        return self.state

    @property
    def waits_only_for_others(self) -> bool:
        return self.state == self.State.WAITING and self.waits_for_others

    @property
    def branch(self) -> Branch:
        return Branch(self.conversation, self.head_id)

    def append(self, message: Message) -> Message:
        if message.kind == Message.Kind.ASSISTANT and self.options.get("model") != demo.MODEL:
            message.assistant = self.options.get("assistant") or 0
            if self.head and self.head.assistant not in (None, message.assistant):
                message.new_assistant = Assistant.name_of(message.assistant)
        self.head = self.conversation.add(message, self.head)
        return message

    def open_message(self, kind: Message.Kind) -> Message | None:
        """The head, if it is a response that still streams or results that are still awaited."""
        if self.head and self.head.state == Message.State.OPEN and self.head.kind == kind:
            return self.head
        return None


class Overview(Run):
    """No table of its own. It gives the admin's overview a place in the index."""

    class Meta:
        proxy = True
        verbose_name = verbose_name_plural = _("overview")
        default_permissions = ()
