"""Whether a run's next request must be one for a summary, and what that request holds."""

from dataclasses import dataclass

from chatapp.claude import compaction, usage
from chatapp.claude.blocks import HistoryMessage, Json, blocks_of
from chatapp.claude.compaction import SummaryRequest
from chatapp.claude.failures import Cause, window_named_in
from chatapp.claude.history import awaits_a_server
from chatapp.models import ModelCall

FULL_SHARE = 0.8
LONGEST_SUMMARY_TOKENS = 8_000


@dataclass(frozen=True)
class Context:
    """How full Claude's context is. All sizes are in tokens."""

    window: int
    threshold: int | None  # The assistant's own.
    accepted: int  # At the end of the last response. 0 if no response tells.
    size: int  # Of the next request.
    may_shrink: bool  # Whether Claude has responded since the last compaction.

    def limit_within(self, window: int) -> int:
        return min(int(window * FULL_SHARE), self.threshold or window)

    def room(self, window: int, prompt: int) -> int:
        """For messages. They get some even beside a prompt past the limit, or each step would compact."""
        limit = self.limit_within(window)
        return max(limit - prompt, limit // 4)

    @property
    def may_be_full(self) -> bool:
        return self.may_shrink and self.size > self.limit_within(self.window)


def measure(
    branch: list[HistoryMessage], previous: ModelCall | None, window: int, threshold: int | None
) -> Context:
    """By what the API last reported, and an estimate of what has come since."""
    sent = [each for each in branch if each.blocks]
    last = next((each for each in reversed(sent) if each.model), None)
    wrote = previous
    if last and not (previous and previous.response_id == last.id):
        wrote = ModelCall.objects.filter(response=last.id).first()
    accepted = 0
    new = sent
    if last and wrote and wrote.input_tokens:
        accepted = usage.context_of(wrote.details, wrote.input_tokens, wrote.output_tokens)
        new = sent[sent.index(last) + 1 :]
    size = accepted + compaction.tokens_in(blocks_of(new))
    return Context(window, threshold, accepted, size, any(each.role == "assistant" for each in sent))


def request_for(
    sent: list[HistoryMessage], context: Context, previous: ModelCall | None, prompt: int, is_wanted: bool
) -> SummaryRequest | None:
    """`prompt` is the size of the system prompt and the tools. `previous` is the last request, or attempt."""
    window = _window(context, previous)
    room = context.room(window, prompt)
    must_be_flat = awaits_a_server(sent)  # Until then, a user's message may hold only results.
    if not is_wanted and (must_be_flat or context.size - prompt <= room):
        return None
    if previous and previous.failure:
        was_too_long = previous.failure == Cause.TOO_LONG and "summary" in previous.parameters
        must_be_flat |= (
            was_too_long or previous.failure == Cause.REFUSED or _asked(previous).get("is_flat", False)
        )
    summary = min(room // 5, LONGEST_SUMMARY_TOKENS)
    free = window - summary - _read(sent, context, prompt)
    if context.accepted and window == context.accepted:  # That much is known to fit, and a little more may.
        free = compaction.SHORTEST_EXCERPT * len(compaction.unread(sent))
    flat_room = window - summary - prompt
    return compaction.summary_request(sent, window, summary // 2, -1 if must_be_flat else free, flat_room)


def _read(sent: list[HistoryMessage], context: Context, prompt: int) -> int:
    """The size of the request without what Claude hasn't read yet."""
    read = context.size - compaction.tokens_in(compaction.unread(sent))
    return read if context.accepted else read + prompt


def _window(context: Context, previous: ModelCall | None) -> int:
    """The model's, unless the API has just shown that a request holds less, as behind a gateway."""
    if previous is None or not previous.failure:
        return context.window
    tried = int(_asked(previous).get("window", context.window))
    if previous.failure != Cause.TOO_LONG:
        return tried
    named = window_named_in(previous.error)
    if named and named < tried:
        return named
    if _asked(previous).get("is_flat"):
        return tried // 2
    if named or _asked(previous):
        return tried
    return min(tried, context.accepted or context.size // 2)


def _asked(call: ModelCall) -> Json:
    return dict(call.parameters.get("summary") or {})
