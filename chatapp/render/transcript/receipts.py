"""Whether Claude has got a message's results. They count as sent only if the API took that request."""

from itertools import pairwise

from chatapp.models import Message, ModelCall


def among(messages: list[Message]) -> dict[int, Message]:
    """By the message that asked for the calls: the response that follows their results."""
    return {
        before.shown_in: message
        for before, message in pairwise(each for each in messages if each.kind != Message.Kind.LATE)
        if before.kind == Message.Kind.RESULTS and message.role == "assistant"
    }


def is_empty(response: Message) -> bool:
    return response.state == Message.State.DONE and not response.blocks


def never_begun(responses: list[Message]) -> set[int]:
    """Those whose request failed or was stopped before the API took it.

    An open response is not among them. trace.css keeps its results from showing as sent until it has content.
    """
    if not (empty := {each.pk for each in responses if is_empty(each)}):
        return set()
    begun = ModelCall.objects.filter(response__in=empty).values_list("response", "usage")
    return empty - {pk for pk, usage in begun if usage}
