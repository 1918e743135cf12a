"""Sending the mails that runs have noted. None holds a tool's result, and no link in one decides anything."""

import logging
from datetime import timedelta

from django.conf import settings
from django.core import mail
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone, translation
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from chatapp import waits
from chatapp.conf import config
from chatapp.db.transactions import locked, writing
from chatapp.models import Conversation, Decision, Notice, Profile, ToolCall
from chatapp.toolbox.options import last_chosen
from chatapp.users import User, may_chat
from chatapp.waits.approval import spelled_out

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 20
# Longer than any sending, so that no other node takes a mail that is on its way. A failed one waits as long.
CLAIM_FOR = timedelta(minutes=2)
GIVE_UP_AFTER = timedelta(days=1)

Letter = tuple[str, str]  # A subject and a body.


def send(address: str, subject: str, body: str) -> None:
    """Raises what the site's mail backend does."""
    connection = mail.get_connection(timeout=settings.EMAIL_TIMEOUT or TIMEOUT_SECONDS)
    headers = {"Auto-Submitted": "auto-generated"}
    mail.EmailMessage(_one_line(subject), body, to=[address], connection=connection, headers=headers).send()


def link_to(path: str) -> str:
    return config().origin + path


def send_due() -> None:
    while first := Notice.objects.filter(due_at__lte=timezone.now()).order_by("due_at").first():
        tree = Conversation.tree_of(first.conversation_id)
        running = ToolCall.objects.filter(conversation__in=tree, state=ToolCall.State.RUNNING)
        if running.filter(ruling=ToolCall.BEING_JUDGED).exists():  # That call may belong in the same mail.
            Notice.objects.filter(pk=first.pk).update(due_at=timezone.now() + timedelta(seconds=1))
            continue
        notices = _claim_with(first)
        try:
            if notices:
                _send_for(notices)
        except Exception as error:  # Each backend has errors of its own.
            logger.error("conversation=%s has a mail that can't be sent: %r", first.conversation_id, error)
            notices = [each for each in notices if timezone.now() - each.created_at > GIVE_UP_AFTER]
        Notice.objects.filter(pk__in=[each.pk for each in notices]).delete()


@writing()
def _claim_with(first: Notice) -> list[Notice]:
    """All that go into one mail with it, unless another node has just taken them."""
    same = Notice.objects.filter(user=first.user_id, conversation_id=first.conversation_id, kind=first.kind)
    free = same.filter(Q(is_claimed=False) | Q(due_at__lte=timezone.now()))
    notices = list(locked(free.order_by("pk")))
    claim = {"is_claimed": True, "due_at": timezone.now() + CLAIM_FOR}
    Notice.objects.filter(pk__in=[each.pk for each in notices]).update(**claim)
    return notices


def _send_for(notices: list[Notice]) -> None:
    user = notices[0].user
    address = getattr(user, user.get_email_field_name(), "")
    profile = Profile.objects.filter(user=user).first() or Profile()
    letter = None
    if notices[0].kind == Notice.Kind.APPROVAL:
        if profile.mails_approvals and user.is_active:
            with translation.override(settings.LANGUAGE_CODE):
                letter = _to_approver(user, notices)
    elif profile.mails_runs and may_chat(user):
        letter = _to_owner(notices[0])
    if letter and address:
        send(address, *letter)


def _to_approver(user: User, notices: list[Notice]) -> Letter | None:
    noted = Decision.objects.filter(pk__in=[each.decision_id or 0 for each in notices])
    waiting = list(noted.inbox_of(user).order_by("pk"))
    if not waiting:
        return None
    words = ngettext(
        "%(who)s asks for your approval", "%(who)s asks for your approval of %(n)d calls", len(waiting)
    )
    subject = words % {"who": waiting[0].requester_name, "n": len(waiting)}
    lines = [f"- {_one_line(spelled_out(str(each)))}" for each in waiting]
    return subject, "\n".join([f"{subject}:", "", *lines, "", link_to(reverse("tooltrail:approvals")), ""])


def _to_owner(notice: Notice) -> Letter | None:
    conversation = Conversation.objects.filter(pk=notice.conversation_id).first()
    if conversation is None:
        return None
    if notice.kind == Notice.Kind.NEEDS_YOU:
        waiting = ToolCall.objects.in_tree_of(conversation).filter(state=ToolCall.State.WAITING)
        if all(map(waits.is_for_others, waiting)):
            return None
    options = last_chosen(conversation.pk)
    with translation.override(options.language if options else settings.LANGUAGE_CODE):
        words = {
            Notice.Kind.NEEDS_YOU: _("Your chat needs you: %s"),
            Notice.Kind.FAILED: _("Your chat has stopped with an error: %s"),
            Notice.Kind.PAUSED: _("Your chat has paused: %s"),
            Notice.Kind.ENDED: _("Your chat has its answer: %s"),
        }[Notice.Kind(notice.kind)]
        subject = _one_line(words % conversation.title)
        return subject, f"{subject}\n\n{link_to(conversation.get_absolute_url())}\n"


def _one_line(text: str) -> str:
    return " ".join(text.split())
