"""What stays of a deleted conversation: counts, times and cost, and nothing that anyone wrote.

Each field has its name in the model that it is copied from, so the Overview puts one query to both.
"""

from typing import Any

from django.conf import settings
from django.db import models

from chatapp.claude import demo
from chatapp.models.model_calls import SUMMED, ModelCall
from chatapp.models.ratings import Rating
from chatapp.models.tool_calls import ToolCall


class Deleted(models.Model):
    MADE_HERE = models.Q()  # No others are kept.

    class Meta:
        abstract = True
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self._meta.verbose_name} {self.pk}"


class DeletedConversation(Deleted):
    """Only its id, so that a repeated request or a stale tab can't bring it back."""

    id = models.UUIDField(primary_key=True)


class DeletedToolCall(Deleted):
    name = models.CharField(max_length=128)
    state = models.CharField(max_length=20)
    created_at = models.DateTimeField(null=True, db_index=True)
    seconds = models.FloatField(null=True)

    class Meta(Deleted.Meta):
        indexes = [
            models.Index(fields=["name", "seconds", "created_at", "state"], name="deleted_calls_by_name")
        ]


class DeletedModelCall(Deleted):
    """A trial's model call, or a title's, is one from the start, since only its figures are stored."""

    TRIAL = -1  # In place of an assistant's id.

    owner = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, db_index=False, related_name="+"
    )
    assistant = models.BigIntegerField()
    model = models.CharField(max_length=200)
    input_tokens = models.IntegerField()
    cached_tokens = models.IntegerField()
    output_tokens = models.IntegerField()
    cost = models.DecimalField(max_digits=15, decimal_places=9, null=True)
    is_estimated = models.BooleanField()
    failure = models.CharField(max_length=40, blank=True)
    started_at = models.DateTimeField(db_index=True)
    ended_at = models.DateTimeField(null=True)

    class Meta(Deleted.Meta):
        indexes = [
            models.Index(
                fields=["owner", "assistant", "model", "started_at", *SUMMED], name="deleted_calls_by_owner"
            )
        ]


class DeletedRating(Deleted):
    is_good = models.BooleanField()
    rated_at = models.DateTimeField(db_index=True)


KEPT_IN: dict[Any, Any] = {ToolCall: DeletedToolCall, ModelCall: DeletedModelCall, Rating: DeletedRating}


def made_here(model: Any) -> models.QuerySet[Any]:
    """The rows that the Overview counts."""
    return model.objects.filter(getattr(model, "MADE_HERE", models.Q()))  # type: ignore[no-any-return]


def keep_figures(rows: models.QuerySet[Any]) -> None:
    """Call in the transaction that deletes them. The lock keeps a second eraser from copying them too."""
    kept = KEPT_IN[rows.model]
    names = [field.attname for field in kept._meta.fields if not field.primary_key]
    copies = [kept(**row) for row in (rows & made_here(rows.model)).select_for_update().values(*names)]
    for copy in copies:
        if kept is DeletedModelCall and not copy.ended_at and copy.model != demo.MODEL:
            copy.cost = None  # It was dropped before the API had reported its usage.
    kept.objects.bulk_create(copies)
