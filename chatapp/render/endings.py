"""Why a call was denied, cancelled or interrupted, in the reader's language.

Such a result is stored as Claude gets it, in English. These are the sentences of which Tooltrail writes one.
"""

from django.utils.translation import gettext, gettext_noop

_SENTENCES = (
    gettext_noop("The user stopped the run while this call was running."),
    gettext_noop("The user pressed Cancel while this call was running."),
    gettext_noop("It can't be killed, so it may still have finished."),
    gettext_noop("It was cancelled."),
    gettext_noop("It was cancelled, but may have taken effect."),
    gettext_noop("The run ended before this call started."),
    gettext_noop("The run ended before this call's result came."),
    gettext_noop("The run ended during this wait."),
    gettext_noop("The run ended before the server had its answer."),
    gettext_noop("It was not run."),
    gettext_noop("Claude's response was cut short, so this call was not run."),
    gettext_noop("This call started while Claude was still writing."),
    gettext_noop("The response was then cut short, so the call's result was not used."),
    gettext_noop("The server stopped while this call was running."),
    gettext_noop("This conversation was restored from a copy made before this call ended."),
    gettext_noop("Its outcome is unknown: it may or may not have taken effect."),
    gettext_noop("The server went down twice while this tool was running, so the call was given up."),
    gettext_noop("Its outcome is unknown."),
    gettext_noop("Don't call the tool again."),
    gettext_noop("The user denied this call."),
)
# What follows these is a person's own words.
_QUOTING = (gettext_noop("Their reason:"), gettext_noop("The user denied this call, and wrote instead:"))


def translated(line: str) -> str:
    """From its start, for as long as the sentences are Tooltrail's own."""
    said = []
    while sentence := next((each for each in _SENTENCES + _QUOTING if line.startswith(each)), None):
        said.append(gettext(sentence))
        line = line.removeprefix(sentence).lstrip()
        if sentence in _QUOTING:
            break
    return " ".join([*said, line]).strip()
