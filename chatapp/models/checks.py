"""Conversations that an assistant should keep answering alike, and trials of a new prompt on them."""

from datetime import timedelta

from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from chatapp.models.assistants import Assistant
from chatapp.models.conversations import Conversation, Message
from chatapp.models.fields import JSONTextField


class Check(models.Model):
    """It names a branch and copies none of it, so nothing outlives the conversation."""

    # None stands for the built-in assistant, whose checks belong to whichever is the default.
    assistant = models.ForeignKey(
        Assistant, models.CASCADE, null=True, related_name="checks", verbose_name=_("assistant")
    )
    conversation = models.OneToOneField(
        Conversation, models.CASCADE, related_name="saved_check", verbose_name=_("conversation")
    )
    leaf = models.ForeignKey(Message, models.CASCADE, related_name="+")
    saved_at = models.DateTimeField(_("saved"), auto_now=True)

    class Meta:
        verbose_name = _("check")
        verbose_name_plural = _("checks")
        default_permissions = ()  # They are for whoever may view conversations and change assistants.

    def __str__(self) -> str:
        return str(self.conversation_id)  # The admin's history would keep a title.

    @classmethod
    def of(cls, assistant_id: int | None, is_default: bool) -> models.QuerySet["Check"]:
        own = models.Q(assistant=assistant_id or 0)
        found = cls.objects.filter(own | models.Q(assistant=None) if is_default else own)
        return found.filter(conversation__erase_at=None).order_by("pk")


class Trial(models.Model):
    """An assistant's unsaved form, tried on its checks. It starts once, and is never resumed."""

    LEASE = timedelta(seconds=20)

    # None if the form would add an assistant.
    assistant = models.ForeignKey(
        Assistant, models.CASCADE, null=True, related_name="trials", verbose_name=_("assistant")
    )
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+", verbose_name=_("user")
    )
    draft = JSONTextField(default=dict)  # The form's values.
    saved = JSONTextField(default=dict)  # Those of the assistant then.
    likely_cost = models.DecimalField(max_digits=15, decimal_places=9, null=True)  # None without a price.
    likely_tokens = models.BigIntegerField(default=0)
    cost = models.DecimalField(max_digits=15, decimal_places=9, null=True, default=0)
    tokens = models.BigIntegerField(default=0)
    started_at = models.DateTimeField(_("started"), null=True)
    running_until = models.DateTimeField(null=True)  # Renewed while it runs. None once it ends or is stopped.

    class Meta:
        verbose_name = _("trial")
        verbose_name_plural = _("trials")
        default_permissions = ()

    def __str__(self) -> str:
        return _("Trial of %s") % str(self.draft["name"])

    @property
    def is_running(self) -> bool:
        return self.running_until is not None and self.running_until > timezone.now()


class TrialTurn(models.Model):
    """One recorded turn in a trial. It quotes its conversation, and is deleted with it."""

    trial = models.ForeignKey(Trial, models.CASCADE, related_name="turns")
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="+")
    leaf = models.ForeignKey(Message, models.CASCADE, related_name="+")
    number = models.IntegerField()
    sub_agent = models.IntegerField(default=0)  # Which of that turn's, from 1. 0 is the turn itself.
    verdict = models.CharField(max_length=16, blank=True)  # Blank until the turn has been replayed.
    comparison = JSONTextField(default=dict)  # A chatapp.replay.comparison.Comparison.

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"turn {self.number} in trial {self.trial_id}"
