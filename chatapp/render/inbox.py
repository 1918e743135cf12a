"""What an approver is shown of somebody else's call: the summary, the input, who asked, their message and
the page's object. Nothing else of that chat is loaded here.
"""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from django.db.models import Model, QuerySet
from django.urls import NoReverseMatch
from django.utils import timezone
from django.utils.timesince import timesince, timeuntil
from django.utils.translation import gettext as _

from chatapp.conversations.approvers import in_words
from chatapp.models import About, Conversation, Decision
from chatapp.waits.approval import Field, fields_of, spelled_out


@dataclass(frozen=True)
class Card:
    decision: Decision
    about: About | None  # None once the chat is deleted, too.

    @property
    def summary(self) -> str:
        return spelled_out(str(self.decision))

    @property
    def message(self) -> str:
        return spelled_out(self.decision.their_words)

    @property
    def age(self) -> str:
        return _ago(self.decision.asked_at)

    @property
    def ran_before(self) -> str:
        return _ago(self.decision.ran_before_at) if self.decision.ran_before_at else ""

    @property
    def time_left(self) -> str:
        if self.decision.expires_at is None:
            return ""
        return timeuntil(max(self.decision.expires_at, timezone.now() + timedelta(seconds=61)))

    @property
    def fields(self) -> list[Field]:
        return fields_of(self.decision.input)

    @property
    def verdict(self) -> str:
        return in_words(self.decision)

    @cached_property
    def about_object(self) -> Model | None:
        return self.about.find() if self.about else None

    @property
    def about_url(self) -> str:
        """The site's own page decides whether the approver may see more of it."""
        address = getattr(self.about_object, "get_absolute_url", None)
        with suppress(NoReverseMatch):
            return str(address() or "") if address else ""
        return ""


def _ago(moment: datetime) -> str:
    if timezone.now() - moment < timedelta(minutes=1):
        return _("just now")
    return _("%s ago") % timesince(moment, depth=1)


def cards(decisions: QuerySet[Decision]) -> list[Card]:
    found = list(decisions.prefetch_related("message"))
    ids = [each.conversation_id for each in found if each.conversation_id]
    chats = Conversation.objects.only("about_model", "about_key", "about_name")
    abouts: dict[object, About | None] = {each.pk: each.about for each in chats.filter(pk__in=ids)}
    return [Card(each, abouts.get(each.conversation_id)) for each in found]
