"""The limits on what one user may send and start. Each check raises Refused, and names its setting."""

from datetime import datetime, timedelta

from django.utils import timezone
from django.utils.translation import gettext as _

from chatapp.claude.blocks import Json
from chatapp.conf import config
from chatapp.db.transactions import LOCK_OF_A_USER, on_postgresql
from chatapp.errors import OverLimit, Refused
from chatapp.files import uploads
from chatapp.models import Conversation, Message, Run
from chatapp.toolbox.options import Options
from chatapp.users import User


def unfinished_runs(user: User) -> list[Run]:
    return list(Run.objects.filter(conversation__owner=user, state__in=Run.UNFINISHED))


def check_run_count(user: User) -> None:
    _lock(user)
    check_count_of(unfinished_runs(user))


def check_count_of(unfinished: list[Run]) -> None:
    limit = config().max_runs
    if sum(run.state in Run.AT_WORK for run in unfinished) >= limit:
        message = _("You have %d runs going, which is the limit (TOOLTRAIL_MAX_RUNS). Stop one, or wait.")
        raise OverLimit(message % limit)


def check_files(conversation: Conversation, attached: list[Json], options: Options) -> None:
    limit = config().max_attachments
    if len(attached) > limit:
        raise Refused(
            _("A message can have %d attachments at most (TOOLTRAIL_MAX_ATTACHMENTS).") % limit, "attachments"
        )
    if options.provider.reads_files and (reason := uploads.why_not(conversation, attached, options.model)):
        raise Refused(reason, "attachments")


def check_send_rate(user: User) -> None:
    _lock(user)
    _check_rate(_recent_messages(user))


def check_rate_of_code(user: User) -> None:
    """It takes no lock. Until its caller commits, a message from code is only an empty conversation."""
    begun = Conversation.objects.filter(owner=user, leaf=None, created_at__gt=_a_minute_ago())
    _check_rate(_recent_messages(user) + begun.count())


def _recent_messages(user: User) -> int:
    recent = Message.objects.filter(conversation__owner=user, created_at__gt=_a_minute_ago())
    return recent.exclude(client_id=None).count()


def _a_minute_ago() -> datetime:
    return timezone.now() - timedelta(minutes=1)


def _check_rate(sent: int) -> None:
    limit = config().max_sends_per_minute
    if sent >= limit:
        message = _("The limit is %d messages a minute (TOOLTRAIL_MAX_SENDS_PER_MINUTE). Wait a moment.")
        raise OverLimit(message % limit)


def _lock(user: User) -> None:
    """Until the commit, so that two nodes can't both grant the user's last run or message."""
    on_postgresql("SELECT pg_advisory_xact_lock(%s, hashtext(%s))", [LOCK_OF_A_USER, str(user.pk)])
