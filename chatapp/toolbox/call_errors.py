"""The results that Tooltrail writes for a call which was denied, cancelled or interrupted.

They are stored as Claude gets them, in English, and translated for a reader sentence by sentence.
"""

from enum import StrEnum

from django.utils.translation import gettext, gettext_noop

from tools.definition import Tool
from tools.results import Outcome, State


class _Say(StrEnum):
    STOPPED = gettext_noop("The user stopped the run while this call was running.")
    CANCEL_PRESSED = gettext_noop("The user pressed Cancel while this call was running.")
    CANT_BE_KILLED = gettext_noop("It can't be killed, so it may still have finished.")
    CANCELLED = gettext_noop("It was cancelled.")
    CANCELLED_LATE = gettext_noop("It was cancelled, but may have taken effect.")
    NOT_STARTED = gettext_noop("The run ended before this call started.")
    NO_SERVER_RESULT = gettext_noop("The run ended before this call's result came.")
    WAIT_ENDED = gettext_noop("The run ended during this wait.")
    QUESTION_ENDED = gettext_noop("The run ended before the server had its answer.")
    NOT_RUN = gettext_noop("It was not run.")
    RESPONSE_CUT = gettext_noop("Claude's response was cut short, so this call was not run.")
    STARTED_EARLY = gettext_noop("This call started while Claude was still writing.")
    NOT_USED = gettext_noop("The response was then cut short, so the call's result was not used.")
    SERVER_STOPPED = gettext_noop("The server stopped while this call was running.")
    COPIED = gettext_noop("This conversation was restored from a copy made before this call ended.")
    MAY_HAVE_RUN = gettext_noop("Its outcome is unknown: it may or may not have taken effect.")
    # These two are written by tools.process.keeper.
    PROCESS_ENDED = gettext_noop("The process for tools ended while this call was running.")
    GIVEN_UP = gettext_noop("This call ended the process for tools twice, so it was given up.")
    UNKNOWN = gettext_noop("Its outcome is unknown.")
    DONT_REPEAT = gettext_noop("Don't call the tool again.")
    NOT_IN_LOG = gettext_noop("The imported log has no result for this call.")
    LOG_ENDED = gettext_noop("The imported log ends while this call was running.")
    DENIED = gettext_noop("The user denied this call.")
    WITHDRAWN = gettext_noop("The user withdrew this call before it was approved.")
    DENIED_BY_APPROVER = gettext_noop("The approver denied this call.")
    EXPIRED = gettext_noop("Nobody approved this call in time.")
    NO_APPROVER = gettext_noop("Somebody else must approve this call, and there is nobody who could.")
    SUB_AGENT_STOPPED = gettext_noop("The user stopped this sub-agent before it had finished.")
    SUB_AGENT_LEFT = gettext_noop("The run ended before this sub-agent had finished.")
    # These two end in a colon, and a person's own words follow.
    REASON = gettext_noop("Their reason:")
    WROTE_INSTEAD = gettext_noop("The user denied this call, and wrote instead:")


def _ending(state: State, *sentences: str) -> Outcome:
    return Outcome(state, " ".join(["Error:", *sentences]))


NOT_STARTED = _ending("cancelled", _Say.NOT_STARTED, _Say.NOT_RUN)
NO_SERVER_RESULT = _ending("cancelled", _Say.NO_SERVER_RESULT)
QUESTION_ENDED = _ending("cancelled", _Say.QUESTION_ENDED)
WAIT_ENDED = _ending("cancelled", _Say.WAIT_ENDED)
RESPONSE_CUT = _ending("cancelled", _Say.RESPONSE_CUT)
NOT_USED = _ending("cancelled", _Say.STARTED_EARLY, _Say.NOT_USED)
SERVER_STOPPED = _ending("interrupted", _Say.SERVER_STOPPED, _Say.MAY_HAVE_RUN)
COPIED = _ending("interrupted", _Say.COPIED, _Say.MAY_HAVE_RUN)
NOT_IN_LOG = _ending("interrupted", _Say.NOT_IN_LOG, _Say.UNKNOWN)
LOG_ENDED = _ending("interrupted", _Say.LOG_ENDED, _Say.UNKNOWN)
WITHDRAWN = _ending("cancelled", _Say.WITHDRAWN, _Say.NOT_RUN)
EXPIRED = _ending("denied", _Say.EXPIRED, _Say.NOT_RUN)

SUB_AGENT_STOPPED = _ending("cancelled", _Say.SUB_AGENT_STOPPED)
SUB_AGENT_LEFT = _ending("cancelled", _Say.SUB_AGENT_LEFT)
OF_UNKNOWN_LENGTH = (SERVER_STOPPED, COPIED)


def denied(reason: str) -> Outcome:
    if reason:
        return _ending("denied", _Say.DENIED, _Say.NOT_RUN, _Say.REASON, reason)
    return _ending("denied", _Say.DENIED, _Say.NOT_RUN)


def denied_by_approver(reason: str) -> Outcome:
    if reason:
        return _ending("denied", _Say.DENIED_BY_APPROVER, _Say.NOT_RUN, _Say.REASON, reason)
    return _ending("denied", _Say.DENIED_BY_APPROVER, _Say.NOT_RUN)


def no_approver(why: str) -> Outcome:
    return _ending("error", _Say.NO_APPROVER, _Say.NOT_RUN, why)


def denied_by_message(text: str) -> Outcome:
    return _ending("denied", _Say.WROTE_INSTEAD, text)


def cancelled(tool: Tool, by_stop: bool) -> Outcome:
    """Of a call that was running when the user pressed Stop, or else its own Cancel."""
    caveat = _Say.CANCELLED if tool.read_only else _Say.CANCELLED_LATE
    if tool.is_blocking:
        caveat = _Say.CANT_BE_KILLED
    return _ending("cancelled", _Say.STOPPED if by_stop else _Say.CANCEL_PRESSED, caveat)


def translated(line: str) -> str:
    """From its start, for as long as the sentences are Tooltrail's own."""
    said = []
    while sentence := next((each.value for each in _Say if line.startswith(each)), None):
        said.append(gettext(sentence))
        line = line.removeprefix(sentence).lstrip()
        if sentence.endswith(":"):
            break
    return " ".join([*said, line]).strip()
