"""The limits on what one user may send and start. Each check raises Refused, and names its setting."""

from datetime import timedelta

from django.utils import timezone
from django.utils.translation import gettext as _

from chatapp.claude.blocks import Json
from chatapp.conf import config
from chatapp.db.transactions import LOCK_OF_A_USER, on_postgresql
from chatapp.errors import OverLimit, Refused
from chatapp.files import uploads
from chatapp.models import Conversation, Message, Run
from chatapp.models.about import deleted_in_words
from chatapp.toolbox.options import Options
from chatapp.users import User


def unfinished_runs(user: User) -> list[Run]:
    own = Run.objects.filter(conversation__owner=user, conversation__parent=None)
    return list(own.filter(state__in=Run.UNFINISHED))


def check_run_count(user: User) -> None:
    _lock(user)
    check_count_of(unfinished_runs(user))


def check_count_of(unfinished: list[Run]) -> None:
    limit = config().max_runs
    if sum(run.state in Run.AT_WORK for run in unfinished) >= limit:
        message = _("You have %d runs going, which is the limit (TOOLTRAIL_MAX_RUNS). Stop one, or wait.")
        raise OverLimit(message % limit)


def check_can_be_sent(conversation: Conversation, attached: list[Json], options: Options) -> None:
    """Before anything that would ask Claude: the chat's object is there, and its files suit the model."""
    if conversation.about and conversation.about.find() is None:
        raise Refused(deleted_in_words())
    limit = config().max_attachments
    if len(attached) > limit:
        raise Refused(
            _("A message can have %d attachments at most (TOOLTRAIL_MAX_ATTACHMENTS).") % limit, "attachments"
        )
    if options.provider.reads_files and (reason := uploads.why_not(conversation, attached, options.model)):
        raise Refused(reason, "attachments")


def check_send_rate(user: User) -> None:
    _lock(user)
    check_recent_messages(user)


def check_recent_messages(user: User) -> None:
    """With no lock, for a transaction that may last."""
    limit = config().max_sends_per_minute
    since = timezone.now() - timedelta(minutes=1)
    recent = Message.objects.filter(conversation__owner=user, created_at__gt=since).exclude(client_id=None)
    if recent.count() >= limit:
        message = _("The limit is %d messages a minute (TOOLTRAIL_MAX_SENDS_PER_MINUTE). Wait a moment.")
        raise OverLimit(message % limit)


def _lock(user: User) -> None:
    """Until the commit, so that two nodes can't both grant the user's last run or message."""
    on_postgresql("SELECT pg_advisory_xact_lock(%s, hashtext(%s))", [LOCK_OF_A_USER, str(user.pk)])
