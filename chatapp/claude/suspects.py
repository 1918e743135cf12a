"""Finding the message that gets a request refused, when the API doesn't name one.

The refusal may as well be about the set-up. So a message is left out for good only on evidence: the API
refuses a request with it, and accepts the same request without it. Each such
try is a probe, and a refused one costs nothing.
"""

from collections.abc import Sequence
from itertools import takewhile

from chatapp.claude.blocks import HistoryMessage
from chatapp.claude.failures import Cause
from chatapp.claude.history import Omissions

MOST_TRIED_ALONE = 3


def next_probe(branch: Sequence[HistoryMessage], omissions: Omissions, cause: str) -> list[int]:
    """The depths to leave out, after a request with these omissions failed. None, if all has been tried."""
    probes = _probes([message for message in branch if message.blocks], omissions, cause)
    tried = probes.index(omissions.suspects) + 1 if omissions.suspects in probes else 0
    return probes[tried] if tried < len(probes) else []


def _probes(sent: list[HistoryMessage], omissions: Omissions, cause: str) -> list[list[int]]:
    """The suspects are what went unanswered before the user's newest message. The fewest come first."""
    if cause not in (Cause.REFUSED, Cause.TOO_LONG) or not sent or sent[-1].role != "user":
        return []
    earlier = sent[-2::-1]
    waiting = [message.depth for message in takewhile(lambda message: message.role == "user", earlier)]
    unanswered = [depth for depth in waiting if depth not in omissions.refused]
    probes = [[depth] for depth in unanswered[:MOST_TRIED_ALONE]]
    if len(unanswered) > 1:
        probes.append(unanswered)
    if cause == Cause.REFUSED and waiting and len(earlier) > len(waiting):
        response = earlier[len(waiting)].depth  # It was never in a request that the API accepted.
        if response not in omissions.refused:
            probes += [[response], *([[response, *unanswered]] if unanswered else [])]
    return probes
