"""The tables and files that calls have handed to the user."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_safe

from chatapp.models import Message, ToolCall
from chatapp.render import access, downloads


@require_safe
def output(request: HttpRequest, id: int, number: int, part: str) -> HttpResponse:
    # While its response is open, a call that started early may still be thrown away.
    calls = ToolCall.objects.filter(message__state=Message.State.DONE).only("conversation", "outputs")
    call = get_object_or_404(calls, pk=id)
    viewer = access.viewer(request, call.conversation)
    return downloads.respond(request, call.conversation_id, viewer.outputs(call), number, part)
