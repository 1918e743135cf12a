"""What can be done with one answer, which is named by the last message of its turn."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_safe

from chatapp.models import Conversation, Message
from chatapp.render import access
from chatapp.render.http import plain_text
from chatapp.render.transcript.turns import Turn


@require_safe
def markdown(request: HttpRequest, id: UUID, last: int) -> HttpResponse:
    conversation = get_object_or_404(Conversation, pk=id)
    access.viewer(request, conversation)
    return as_markdown(get_object_or_404(conversation.messages, pk=last))


def as_markdown(last: Message) -> HttpResponse:
    return plain_text(Turn(last.conversation.branch(last.pk).to_show(from_depth=last.depth)).answer)
