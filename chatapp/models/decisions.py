"""The record of who let a call run, which is also what approvers' inboxes are read from."""

from typing import Self

from django.conf import settings
from django.contrib.auth.models import Group
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from chatapp import users
from chatapp.models.conversations import Message
from chatapp.models.tool_calls import ToolCall
from chatapp.users import User


class DecisionQuerySet(models.QuerySet["Decision"]):
    def waiting(self) -> Self:
        return self.filter(verdict=Decision.Verdict.WAITING)

    def withdraw(self) -> None:
        self.waiting().update(verdict=Decision.Verdict.WITHDRAWN, decided_at=timezone.now())

    def for_approver(self, user: User) -> Self:
        """Of these, the ones that somebody else has asked for and that `user` may decide."""
        found = self.filter(is_for_others=True).exclude(requester=user)
        asked = found.exclude(permission="").values_list("permission", flat=True).order_by().distinct()
        held = [permission for permission in asked if user.has_perm(permission)]
        return found.filter(Q(group_name="") | Q(group__in=users.groups_of(user)), permission__in=["", *held])

    def inbox_of(self, user: User) -> Self:
        return self.waiting().exclude(expires_at__lte=timezone.now()).for_approver(user)


class Decision(models.Model):
    """It holds names beside its keys, so that it outlives the chat and the people."""

    class Verdict(models.TextChoices):
        WAITING = "waiting", _("waiting")
        ALLOWED = "allowed", _("allowed by its rule")
        APPROVED = "approved", _("approved")
        DENIED = "denied", _("denied")
        WITHDRAWN = "withdrawn", _("withdrawn")
        EXPIRED = "expired", _("expired")
        ERROR = "error", _("could not be asked")

    call = models.ForeignKey(ToolCall, models.SET_NULL, null=True, related_name="decisions")
    message = models.ForeignKey(Message, models.SET_NULL, null=True, related_name="+")  # The requester's.
    conversation_id = models.UUIDField(_("conversation"), null=True, db_index=True)  # None for Try it.
    tool_use_id = models.CharField("toolUseId", max_length=255)
    tool = models.CharField(_("tool"), max_length=128, db_index=True)
    summary = models.TextField(_("summary"), blank=True)
    about_name = models.TextField(_("about"), blank=True)
    requester = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    requester_name = models.CharField(_("requester"), max_length=150)
    is_for_others = models.BooleanField(default=False)  # Otherwise its rule, or the requester, decides.
    group = models.ForeignKey(Group, models.SET_NULL, null=True, related_name="+")
    group_name = models.TextField(_("approving group"), blank=True)
    permission = models.TextField(_("approving permission"), blank=True)
    approver = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    approver_name = models.CharField(_("decided by"), max_length=150, blank=True)
    verdict = models.CharField(_("verdict"), max_length=16, choices=Verdict, default=Verdict.WAITING)
    reason = models.TextField(_("reason"), blank=True)
    call_state = models.CharField(_("how the call ended"), max_length=20, choices=ToolCall.State, blank=True)
    asked_at = models.DateTimeField(_("asked"), default=timezone.now, db_index=True)
    expires_at = models.DateTimeField(_("expires"), null=True)
    decided_at = models.DateTimeField(_("decided"), null=True)
    ended_at = models.DateTimeField(_("ended"), null=True)
    is_edited = models.BooleanField(_("input edited by a person"), default=False)
    ran_before_at = models.DateTimeField(_("ran before"), null=True)  # The end of an earlier call like it.
    input = models.TextField(_("input"))

    objects = DecisionQuerySet.as_manager()

    class Meta:
        verbose_name = _("decision")
        verbose_name_plural = _("decisions")
        default_permissions = ("view",)
        indexes = [models.Index(fields=["verdict", "expires_at"])]

    def __str__(self) -> str:
        return self.summary or self.tool

    @property
    def their_words(self) -> str:
        """The message that began the task, and those that have steered it since."""
        messages = [self.message] if self.message else []
        while messages and messages[0].goes_on_with_a_task and messages[0].parent:
            messages.insert(0, messages[0].parent.prompted_by())
        return "\n\n".join(each.text for each in messages if each.kind == Message.Kind.USER)

    def approvers(self) -> list[User]:
        if self.group_name and self.group_id is None:
            return []
        return [
            each for each in users.holding(self.group_id, self.permission) if each.pk != self.requester_id
        ]

    def close(self, verdict: str, by: User | None = None, reason: str = "") -> None:
        self.verdict = verdict
        self.approver = by
        self.approver_name = users.name_for_a_record(by) if by else ""
        self.reason = reason
        self.decided_at = timezone.now()
        self.save()


class Notice(models.Model):
    """A mail that is owed. It is deleted once it is sent, or its user has seen the news."""

    class Kind(models.TextChoices):
        APPROVAL = "approval"
        NEEDS_YOU = "needs_you"
        FAILED = "failed"
        PAUSED = "paused"
        ENDED = "ended"

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    kind = models.CharField(max_length=16, choices=Kind)
    # Ids and no keys: a notice of something that has been deleted is simply not sent.
    conversation_id = models.UUIDField()
    decision_id = models.BigIntegerField(null=True)
    created_at = models.DateTimeField(default=timezone.now)
    due_at = models.DateTimeField(db_index=True)
    is_claimed = models.BooleanField(default=False)  # A node is sending it, or has failed to, until `due_at`.

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.kind} notice {self.pk}"
