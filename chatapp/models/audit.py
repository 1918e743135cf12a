from collections.abc import Iterable
from uuid import UUID

from django.db import models
from django.http import HttpRequest
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from chatapp import users
from chatapp.models.conversations import Conversation


class AccessRecord(models.Model):
    """Staff opened someone else's logs. It holds names, not keys, so that it outlives what it names."""

    at = models.DateTimeField(_("time"), default=timezone.now, db_index=True)
    reader = models.CharField(_("reader"), max_length=150)
    owner = models.CharField(_("owner"), max_length=150, blank=True)
    conversation_id = models.UUIDField(_("conversation"), null=True)
    address = models.TextField(_("address"))

    class Meta:
        verbose_name = _("access record")
        verbose_name_plural = _("access records")
        default_permissions = ("view",)

    def __str__(self) -> str:
        return f"{self.reader} {self.address}"

    @classmethod
    def record(cls, request: HttpRequest, conversation: Conversation) -> None:
        cls.record_owners(request, [users.name_for_a_record(conversation.owner)], conversation.pk)

    @classmethod
    def record_owners(
        cls, request: HttpRequest, owners: Iterable[str], conversation_id: UUID | None = None
    ) -> None:
        """One record for each of these user names, but the reader's own."""
        reader = users.name_for_a_record(request.user)
        address = request.get_full_path()
        AccessRecord.objects.bulk_create(
            cls(reader=reader, owner=owner, conversation_id=conversation_id, address=address)
            for owner in sorted({str(each)[:150] for each in owners} - {reader})
        )
