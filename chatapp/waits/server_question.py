"""An MCP server's question to the user, which MCP calls elicitation.

The request has the `server`, the `question` as MCP gives it, and the `key` under which the response goes
back. Questions that came together share a `round` and its `request_state`. The response has what the server
gets as `result`, and as `said` the same in words.
"""

from collections.abc import Collection
from dataclasses import dataclass

from django.utils.translation import gettext as _

from chatapp.claude.blocks import Json, to_json
from chatapp.errors import Refused
from chatapp.models import ToolCall, Wait
from chatapp.waits import typed_text
from chatapp.waits.kind import Asks, Kind, Settlement
from tools import forms
from tools.needs import Answers
from tools.schema.inputs import InvalidInput

MOST_BUTTONS = 20


class ServerQuestion(Kind):
    """The server has ended the request. The call is sent again once all its questions have responses."""

    name = "server_question"
    follows_a_start = True

    @property
    def server(self) -> str:
        return str(self.row.request["server"])

    @property
    def question(self) -> Json:
        return dict(self.row.request["question"])

    @property
    def text(self) -> str:
        return str(self.question["message"])

    @property
    def said(self) -> str:
        """Blank if the user declined."""
        return str(self.row.response["said"])

    @property
    def number(self) -> int:
        return len(answered(self.call))

    @property
    def url(self) -> str:
        url: str = self.question.get("url", "")
        return url if url.lower().startswith(("https://", "http://")) else ""

    @property
    def controls(self) -> list["Control"]:
        return [_control(each) for each in forms.fields_of(self.question)]

    @property
    def buttons(self) -> list[tuple[str, str]]:
        """In place of its controls, if the only one is a short choice."""
        match self.controls:
            case [only] if not only.is_multiple and len(only.options) <= MOST_BUTTONS:
                return only.options
            case _:
                return []

    def asks(self) -> Asks:
        return Asks(
            kind="question",
            text=self.text,
            choices=[value for value, _label in self.buttons],
            server=self.server,
            form=self.question.get("requestedSchema"),
            url=self.url,
            number=self.number,
        )

    def deny(self, reason: str) -> Settlement:
        """The server decides what becomes of the call."""
        return Settlement({"result": {"action": "decline"}, "said": ""})

    def take_message(self, text: str) -> Settlement:
        """A message is for Claude, and not for a server."""
        return self.deny("")

    def answer(self, text: str) -> Settlement:
        try:
            content = forms.content(self.question, text)
        except InvalidInput as error:
            raise Refused(typed_text.explain(error)) from None
        result: Json = {"action": "accept"}
        if "url" not in self.question:
            result["content"] = content
        said = ", ".join(f"{name}: {_in_words(value)}" for name, value in content.items())
        return Settlement({"result": result, "said": said or "✓"})


class LiveQuestion(ServerQuestion):
    """An older server asks over the open request, so the question can't outlive its process."""

    name = "live_question"
    keeps_executing = True

    @property
    def template(self) -> str:
        return "tooltrail/trace/waits/server_question.html"


_KINDS = (ServerQuestion.name, LiveQuestion.name)


def answered(call: ToolCall) -> list[ServerQuestion]:
    """The call's questions that the user has answered or declined."""
    return [ServerQuestion(call, row) for row in call.wait_rows if row.kind in _KINDS and row.settled_at]


def answers_to_send(call: ToolCall) -> Answers:
    """Those of the last round."""
    rows = [each.row for each in answered(call) if "round" in each.row.request]
    if not rows:
        return Answers()
    last = rows[-1].request
    rows = [row for row in rows if row.request["round"] == last["round"]]
    return Answers({row.request["key"]: row.response["result"] for row in rows}, last["request_state"])


def live_results(call_ids: Collection[int]) -> dict[str, Json]:
    """What the server gets for each live question that has been settled, by its key."""
    rows = Wait.objects.filter(call__in=call_ids, kind=LiveQuestion.name, settled_at__isnull=False)
    return {row.request["key"]: row.response["result"] for row in rows}


def _in_words(value: object) -> str:
    return value if isinstance(value, str) else to_json(value)


@dataclass(frozen=True)
class Control:
    """One field of a server's question. Its values are the texts that `tools.forms` reads."""

    name: str
    label: str
    help: str
    input_type: str
    options: list[tuple[str, str]]
    defaults: list[str]
    is_multiple: bool
    is_required: bool


def _control(field: forms.FormField) -> Control:
    if field.type == "boolean":
        options = [(True, _("Yes")), (False, _("No"))]
    else:
        options = field.options
    default = field.schema.get("default")
    text_format = field.schema.get("format")
    text_type = text_format if text_format in ("email", "date") else "text"
    return Control(
        field.name,
        field.label,
        str(field.schema.get("description") or ""),
        "number" if field.type in ("number", "integer") else text_type,
        [(str(value), label) for value, label in options],
        [str(each) for each in (default if isinstance(default, list) else [default]) if each is not None],
        field.type == "array",
        field.is_required,
    )
