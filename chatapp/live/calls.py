"""A tool call as a program is told of it: by the JSON API, by AG-UI and by the socket."""

from typing import Annotated, Literal

from django.db.models import F
from pydantic import BaseModel, Field, WithJsonSchema

from chatapp import waits
from chatapp.claude.blocks import Json, parse_input
from chatapp.models import Run, ToolCall
from chatapp.render.viewer import Viewer
from chatapp.waits.kind import Asks


class Output(BaseModel):
    type: Literal["file", "table"]
    name: str


class Call(BaseModel):
    id: str = Field(description="Its toolUseId.")
    name: str
    state: Annotated[ToolCall.State, WithJsonSchema({"type": "string", "enum": ToolCall.State.values})]
    input: Json | None = Field(description="Null if the assistant hides it, or Claude wrote no valid one.")
    result: str | None = Field(description="Null until it has ended, or if the assistant hides it.")
    outputs: list[Output] = Field(description="The files and tables that it has handed to the user.")
    asks: Asks | None = Field(description="What it waits for, if that is a person.")
    parent: str | None = Field(description="If a sub-agent made it, the id of the call that started that.")


def asks(call: ToolCall) -> Asks | None:
    """What a waiting call asks for. `call` is as its owner's `Viewer` gives it."""
    wait = waits.current(call)
    return wait.asks() if wait else None


def describe(call: ToolCall, parent: str | None = None) -> Call:
    """`call` was loaded `with_head`, and has been through a `Viewer`."""
    try:
        given = parse_input(call.input) if call.input else None
    except ValueError:
        given = None
    result = call.result if call.result_size > len(call.head) else call.head
    return Call(
        id=call.tool_use_id,
        name=call.name,
        state=ToolCall.State(call.state),
        input=given,
        result=result if call.is_finished and (result or call.input) else None,
        outputs=[Output(type=each["type"], name=each.get("name") or each["title"]) for each in call.outputs],
        asks=asks(call),
        parent=parent,
    )


def waiting(run: Run, viewer: Viewer) -> dict[int, Call]:
    """The calls that only a person can get going again, by their rows' ids."""
    if run.state != Run.State.WAITING:
        return {}
    calls = ToolCall.objects.in_tree_of(run.conversation).filter(state=ToolCall.State.WAITING).with_head(1)
    found = calls.annotate(parent_id=F("conversation__parent_call__tool_use_id")).order_by("pk")
    return {call.pk: describe(viewer.call(call), call.parent_id) for call in found}
