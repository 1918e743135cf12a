"""What users thought of answers."""

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from chatapp.models.conversations import Conversation, Message


class Rating(models.Model):
    """The owner's thumb on one answer, which is named by the last message of its turn."""

    LONGEST_COMMENT = 2000

    conversation = models.ForeignKey(
        Conversation, models.CASCADE, related_name="ratings", verbose_name=_("conversation")
    )
    message = models.OneToOneField(Message, models.CASCADE, related_name="rating")
    is_good = models.BooleanField(_("rating"), choices=[(True, _("good")), (False, _("bad"))])
    comment = models.TextField(_("comment"), blank=True)
    rated_at = models.DateTimeField(_("rated"), default=timezone.now, db_index=True)

    class Meta:
        verbose_name = _("rating")
        verbose_name_plural = _("ratings")
        default_permissions = ()  # Whoever may view conversations may view their ratings.

    def __str__(self) -> str:
        return f"rating of message {self.message_id}"
