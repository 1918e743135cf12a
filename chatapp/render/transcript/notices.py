"""Why a run ended or is retrying, in plain words, with what to do about it."""

from django.utils.translation import gettext as _

from chatapp.conf import config
from chatapp.models import Ending, Reason


def explain(ending: Ending) -> str:
    limits = config()
    tool_is_off = _(
        "The API account's organization has turned %s off, so every request that offers it is refused. "
        "Untick it in the list of tools, and retry. An admin can set its policy to off, "
        "or turn it on in the Claude Console."
    )
    words: dict[str, str] = {
        Reason.RATE_LIMIT: _("The API's rate limit was reached."),
        Reason.OVERLOADED: _("The API is overloaded."),
        Reason.SERVER: _("The API had an error of its own."),
        Reason.CONNECTION: _("The connection to the API failed."),
        Reason.SILENCE: _("The API was silent for %d s (TOOLTRAIL_STREAM_TIMEOUT).") % limits.stream_timeout,
        Reason.CUT_OFF: _("The API's response broke off."),
        Reason.CREDENTIALS: _(
            "The API key was not accepted. Correct ANTHROPIC_API_KEY, or your cloud's credentials, "
            "and restart Tooltrail."
        ),
        Reason.PERMISSION: _("The API key may not be used for this. Check its permissions in the console."),
        Reason.WORKSPACE: _(
            "The API needs to know which workspace the key acts in. Set ANTHROPIC_WORKSPACE_ID to the id of "
            "one that it may use (wrkspc_…, in the Claude Console's settings), and restart Tooltrail."
        ),
        Reason.WEB_SEARCH_OFF: tool_is_off % "web_search",
        Reason.WEB_FETCH_OFF: tool_is_off % "web_fetch",
        Reason.BILLING: _(
            "The API account is out of credit, or at its spending limit. Add credit, then retry."
        ),
        Reason.UNKNOWN_MODEL: _(
            "The API doesn't know the model %s. "
            "Check the assistant's model, TOOLTRAIL_MODEL and ANTHROPIC_BASE_URL."
        )
        % ending.model,
        Reason.TOO_LONG: _(
            "This conversation is too long for the model's context window. "
            "Shorten the message that went unanswered, or go on from a summary."
        ),
        Reason.SIGNATURE: _("The API refused some of Claude's earlier thinking, which is now left out."),
        Reason.SETUP: _("The API refused the set-up, and not your message. An admin can fix that."),
        Reason.TOOL: _(
            "The API refused a tool's definition. Untick tools in the list and retry, or ask an admin."
        ),
        Reason.REFUSED: _(
            "The API refused this request. If it names a message below, that is left out when you send "
            "another. Otherwise edit the message that went unanswered, or go on from a summary."
        ),
        Reason.STOPPED: _("Stopped."),
        Reason.SPENDING_LIMIT: _(
            "You have reached your daily spending limit. It resets at midnight UTC, or an admin can raise it."
        ),
        Reason.EMPTY: _("Claude's reply was empty."),
        Reason.STEP_LIMIT: _(
            "Claude has made %d responses in a row, which is the limit (TOOLTRAIL_MAX_STEPS)."
        )
        % limits.max_steps,
        Reason.COST_LIMIT: _("This turn has cost %s, which is this assistant's limit.") % ending.detail,
        Reason.NO_SUMMARY: _(
            "The context is nearly full, and Claude wrote no whole summary to go on from. Nothing is lost. "
            "Retry, perhaps with another model."
        ),
        Reason.MAX_TOKENS: _(
            "The response was cut off at its length limit (max_tokens, set by TOOLTRAIL_MAX_TOKENS). "
            "You can ask Claude to go on."
        ),
        Reason.MODEL_CONTEXT_WINDOW_EXCEEDED: _(
            "The response was cut off, because the context window is full."
        ),
        Reason.REFUSAL: _("Claude declined to answer."),
        Reason.SCHEMA_ENFORCEMENT_FAILED: _(
            "Claude's response didn't fit a tool's schema, and was set aside."
        ),
        Reason.UNKNOWN_STOP: _("Claude stopped for a reason that Tooltrail doesn't know."),
        Reason.ASSISTANT_DELETED: _(
            "This message's assistant was deleted, so it was not sent. Choose another, and retry."
        ),
        Reason.CRASHES: _("The server went down several times during this run, so it was given up."),
        Reason.DATABASE: _("The database refused a write, so the run ended. The server's log has the cause."),
        Reason.INTERNAL: _("Tooltrail had an error of its own. The server's log has the cause."),
    }
    if ending.reason == Reason.STEP_LIMIT and ending.detail:
        return _("Claude has made %s responses in a row, which is this assistant's limit.") % ending.detail
    return words.get(ending.reason, ending.reason)
