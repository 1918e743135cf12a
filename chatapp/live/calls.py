"""A tool call as a program is told of it: by the JSON API, by AG-UI and by the socket."""

from typing import Annotated, Literal

from django.urls import reverse
from pydantic import BaseModel, Field, WithJsonSchema

from chatapp.claude.blocks import Json, parse_input
from chatapp.models import Run, ToolCall
from chatapp.render.transcript import decisions
from chatapp.render.viewer import Viewer


class Asks(BaseModel):
    kind: Literal["approval", "question", "connection", "secret"]
    text: str
    choices: list[str] = []
    server: str = Field(default="", description="The MCP server that asks, or that needs a connection.")
    form: Json | None = Field(default=None, description="The JSON schema of a server's question.")
    url: str = Field(default="", description="A page at which the user does it, perhaps as a path.")
    number: int = Field(default=0, description="How many of a server's questions this call has had answered.")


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


def asks(call: ToolCall) -> Asks | None:
    """What a waiting call asks for. `call` is as its owner's `Viewer` gives it."""
    server, number = call.need.get("server", ""), len(call.answers)
    in_the_chat = reverse("conversation", args=[call.conversation_id])
    match call.waits_for:
        case "approval":
            return Asks(kind="approval", text=f"Run {call.name}?")
        case "answer" if call.is_question:
            question = decisions.question(call)
            return Asks(kind="question", text=question.text, choices=question.choices)
        case "answer":
            asked = call.open_question[1]
            shown = decisions.server_question(asked)
            choices, form = [value for value, _label in shown.choices], asked.get("requestedSchema")
            return Asks(
                kind="question",
                text=shown.text,
                choices=choices,
                server=server,
                form=form,
                url=shown.url,
                number=number,
            )
        case "connection":
            text = f"Connect your account at {server}."
            return Asks(kind="connection", text=text, server=server, url=in_the_chat, number=number)
        case "secret":
            return Asks(kind="secret", text=f"Enter {', '.join(call.need['names'])}.", url=in_the_chat)
    return None


def describe(call: ToolCall) -> Call:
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
    )


def waiting(run: Run, viewer: Viewer) -> dict[int, Call]:
    """The calls that only a person can get going again, by their rows' ids."""
    if run.state != Run.State.WAITING:
        return {}
    calls = ToolCall.objects.filter(run=run, state=ToolCall.State.AWAITING_APPROVAL).with_head(1)
    return {call.pk: describe(viewer.call(call)) for call in calls.order_by("pk")}
