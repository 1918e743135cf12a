"""Whether a run's next request must be one for a summary, and what that request holds."""

from dataclasses import dataclass

from chatapp.claude import compaction, usage
from chatapp.claude.blocks import HistoryMessage, blocks_of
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
        """For messages. They get some even beside a prompt that is past the limit by itself."""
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
    is_blocked = awaits_a_server(sent)  # Until its result, a user's message may hold only results.
    if not is_wanted and (is_blocked or context.size - prompt <= room):
        return None
    summary = min(room // 5, LONGEST_SUMMARY_TOKENS)
    free: int | None = window - summary - _read(sent, context, prompt)
    if is_blocked or _cannot_be_extended(previous):
        free = None
    elif window == context.accepted:  # That much is known to fit, and a little more may.
        free = compaction.SHORTEST_EXCERPT * len(compaction.unread(sent))
    return compaction.summary_request(sent, window, summary // 2, free, flat_room=window - summary - prompt)


def _cannot_be_extended(previous: ModelCall | None) -> bool:
    """Whether the API has just refused this history, or a request for its summary that extended it."""
    if previous is None or not previous.failure:
        return False
    tried = _summary_request_of(previous)
    if tried and (tried.flat_room is not None or previous.failure == Cause.TOO_LONG):
        return True
    return previous.failure == Cause.REFUSED


def _read(sent: list[HistoryMessage], context: Context, prompt: int) -> int:
    """The size of the request without what Claude hasn't read yet."""
    read = context.size - compaction.tokens_in(compaction.unread(sent))
    return read if context.accepted else read + prompt


def _window(context: Context, previous: ModelCall | None) -> int:
    """The model's, unless the API has just shown that a request holds less, as behind a gateway."""
    if previous is None or not previous.failure:
        return context.window
    tried = _summary_request_of(previous)
    window = tried.window if tried else context.window
    if previous.failure != Cause.TOO_LONG:
        return window
    named = window_named_in(previous.error)
    if named and named < window:
        return named
    if tried and tried.flat_room is not None:
        return window // 2
    if tried or named:
        return window
    return min(window, context.accepted or context.size // 2)  # Nothing says how much fits.


def _summary_request_of(call: ModelCall) -> SummaryRequest | None:
    stored = call.parameters.get("summary")
    return SummaryRequest(**stored) if stored else None
