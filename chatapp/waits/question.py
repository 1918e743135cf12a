"""Claude's question to the user, by `ask_user`. The request is empty, since the call's input has it."""

from chatapp.claude.blocks import parse_input
from chatapp.waits.kind import Asks, Kind, Settlement
from tools.json_values import as_list
from tools.results import Outcome


class Question(Kind):
    name = "question"
    is_the_result = True

    @property
    def headline(self) -> str:
        return str(parse_input(self.call.input).get("question", ""))

    @property
    def choices(self) -> list[str]:
        given = [str(each) for each in as_list(parse_input(self.call.input).get("choices"))]
        return [each for each in dict.fromkeys(given) if each.strip()]

    def asks(self) -> Asks:
        return Asks(kind="question", text=self.headline, choices=self.choices)

    def answer(self, text: str) -> Settlement:
        return Settlement(outcome=Outcome("success", text), is_decision=True)

    def take_message(self, text: str) -> Settlement:
        return self.answer(f"The user answered with a message: {text}")
