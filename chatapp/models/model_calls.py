"""The log of requests to the model, and the prompts that they share."""

from decimal import Decimal
from typing import Self

from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from chatapp.claude import media, request
from chatapp.claude.blocks import HistoryMessage, Json, blocks_of
from chatapp.claude.compaction import SummaryRequest
from chatapp.claude.history import Omissions, for_request
from chatapp.claude.providers import PROVIDERS
from chatapp.models import stored_files
from chatapp.models.conversations import Conversation, Message
from chatapp.models.fields import JSONTextField
from chatapp.models.runs import Run

SUMMED = ("input_tokens", "cached_tokens", "output_tokens", "cost", "is_estimated")


class Prompt(models.Model):
    """A system prompt with its tool definitions, stored once however often it is sent."""

    hash = models.CharField(max_length=64, primary_key=True)
    system = models.TextField()
    tools = JSONTextField(default=list)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.hash

    @classmethod
    def of(cls, system: str, tools: list[Json]) -> Self:
        return cls(hash=request.digest([system, tools]), system=system, tools=tools)


class ModelCallQuerySet(models.QuerySet["ModelCall"]):
    def latest_on(self, branch: list[HistoryMessage]) -> "ModelCall | None":
        """The call that wrote the branch's last response, or a later attempt from after it."""
        last = next((message.depth for message in reversed(branch) if message.model), 0)
        since = models.Q(response=branch[last].id) | models.Q(
            leaf__in=[each.id for each in branch[last:][-100:]]
        )
        return self.filter(since).order_by("pk").last()


class ModelCall(models.Model):
    """One request. It holds what the body is rebuilt from: a copy of each would grow quadratically."""

    MADE_HERE = models.Q(is_imported=False)  # The others were made, and paid for, elsewhere.

    conversation = models.ForeignKey(Conversation, models.CASCADE, db_index=False, related_name="model_calls")
    run = models.ForeignKey(Run, models.CASCADE, related_name="model_calls")
    leaf = models.ForeignKey(Message, models.CASCADE, related_name="requests")
    response = models.OneToOneField(Message, models.CASCADE, related_name="model_call")
    prompt = models.ForeignKey(Prompt, models.PROTECT, related_name="model_calls")
    # The conversation's owner and the id of the run's Assistant, here so that sums need no join.
    owner = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.DO_NOTHING,  # It goes with its conversation.
        null=True,
        db_index=False,
        related_name="+",
        verbose_name=_("user"),
    )
    assistant = models.BigIntegerField(default=0)  # 0 is the built-in one.
    is_imported = models.BooleanField(default=False)
    provider = models.CharField(max_length=40, default="anthropic")
    model = models.CharField(_("model"), max_length=200)
    parameters = JSONTextField(default=dict)
    omissions = JSONTextField(default=dict)
    body_hash = models.CharField(max_length=64)
    request_id = models.CharField(max_length=200, blank=True, db_index=True)
    usage = JSONTextField(default=dict)  # As reported. The next four are chatapp.claude.usage.Usage.
    input_tokens = models.IntegerField(default=0)
    cached_tokens = models.IntegerField(default=0)
    output_tokens = models.IntegerField(default=0)
    cost = models.DecimalField(max_digits=15, decimal_places=9, null=True, default=0)
    is_estimated = models.BooleanField(default=False)  # The stream ended before it had reported them all.
    stop_reason = models.CharField(max_length=100, blank=True)
    details = JSONTextField(default=dict)
    container = JSONTextField(default=dict)  # A chatapp.claude.container.Container. It is never exported.
    failure = models.CharField(max_length=40, blank=True)  # A chatapp.claude.failures.Cause.
    error = models.TextField(blank=True)
    blamed_depth = models.IntegerField(null=True)  # Of the message that the API's error named.
    started_at = models.DateTimeField(_("started"), default=timezone.now)
    first_token_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)

    objects = ModelCallQuerySet.as_manager()

    class Meta:
        verbose_name = _("model call")
        verbose_name_plural = _("model calls")
        default_permissions = ()  # Whoever may view conversations may view their model calls.
        # The Overview reads these alone, and none of the long rows.
        indexes = [
            models.Index(
                fields=["started_at", "ended_at", "failure", *SUMMED, "is_imported"],
                name="model_calls_by_time",
            ),
            models.Index(
                fields=["owner", "assistant", "model", "started_at", *SUMMED, "is_imported"],
                name="model_calls_by_owner",
            ),
            models.Index(
                fields=["conversation", "started_at", "cost", "is_imported"],
                name="model_calls_by_conversation",
            ),
        ]

    def __str__(self) -> str:
        return f"model call {self.pk}"

    def add_to_total(self, conversation: Conversation) -> None:
        counts = {
            "input": self.input_tokens,
            "cached": self.cached_tokens,
            "output": self.output_tokens,
            "unpriced": self.cost is None,
            "estimated": self.is_estimated,
        }
        total = {name: conversation.usage.get(name, 0) + count for name, count in counts.items()}
        total["dollars"] = str(Decimal(conversation.usage.get("dollars", 0)) + (self.cost or 0))
        conversation.usage = total
        if conversation.parent:
            self.add_to_total(conversation.parent)

    def history(self, branch: list[HistoryMessage]) -> list[HistoryMessage]:
        return for_request(branch, Omissions(**self.omissions))

    def body(self, sent: list[HistoryMessage]) -> Json:
        if summary := self.parameters.get("summary"):
            sent = SummaryRequest(**summary).applied_to(sent)
        if any(media.sources_in(blocks_of(sent))):
            sent = [
                each.holding(stored_files.inline(self.conversation.root_id, each.blocks)) for each in sent
            ]
        return request.body(self.parameters, self.prompt.system, self.prompt.tools, sent)

    def rebuild(self) -> Json:
        """The body that was sent."""
        sent = self.history(self.conversation.branch(self.leaf_id).history())
        return PROVIDERS[self.provider].as_sent(self.body(sent))
