from chatapp import waits
from chatapp.models import ToolCall


def kind_awaited(call):
    """The kind of wait that a call is in at this moment, or a blank."""
    wait = waits.current(ToolCall.objects.get(pk=call.pk))
    return wait.name if wait else ""
