"""The frames that a client may send, and what each one does."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal
from uuid import UUID

from django.conf import settings
from django.core.signing import BadSignature
from django.utils.translation import get_language
from django.utils.translation import gettext as _
from pydantic import BaseModel, Field, TypeAdapter

from chatapp.claude import demo
from chatapp.conf import is_standalone
from chatapp.conversations import actions, branches, decisions, ratings
from chatapp.conversations.panels import Panel
from chatapp.errors import Refused
from chatapp.files import uploads
from chatapp.live.outgoing import AckFields
from chatapp.models import About, Assistant
from chatapp.models.about import deleted_in_words
from chatapp.runs import notices
from chatapp.toolbox.options import (
    Options,
    default_model,
    effort_kept,
    has_credentials,
    known_time_zone,
    last_chosen,
    model_kept,
    models_for,
)
from chatapp.users import User

RowId = Annotated[int, Field(ge=1, lt=2**63)]
ToolNames = Annotated[list[Annotated[str, Field(max_length=128)]], Field(max_length=5_000)]


@dataclass(frozen=True)
class Sender:
    user: User
    conversation_id: UUID
    time_zone: str | None
    is_chatting: bool = False  # Over a socket, as the page does.


class Frame(BaseModel):
    id: UUID | None = None  # Repeated in the ack or the error.

    def perform(self, sender: Sender) -> AckFields | None:
        """Runs on the database's thread. May return more fields for the ack."""
        raise NotImplementedError


class Choices(BaseModel):
    """What a sender may choose for a run."""

    demo: bool = False
    time_zone: str | None = None
    assistant: int | None = None  # 0 is the built-in one. None is the conversation's last, or the default.
    model: str | None = None  # Blank is the assistant's. None is the one last chosen here, or else that too.
    effort: Literal["", "low", "medium", "high", "xhigh", "max"] | None = None  # Likewise.
    tools_off: ToolNames = []
    parallel: bool = True


class StartsRun(Frame, Choices):
    def perform(self, sender: Sender) -> AckFields | None:
        options = self.options(sender)
        self.start(sender, options)
        if self.model == "" and options.provider.follows_assistants:
            return {"model": options.model}
        return None

    def start(self, sender: Sender, options: Options) -> None:
        raise NotImplementedError

    def options(self, sender: Sender) -> Options:
        last = None
        if None in (self.assistant, self.model, self.effort):
            last = last_chosen(sender.conversation_id)
        assistant = self._assistant(last)
        default = default_model(assistant)
        chosen = model_kept(last, assistant) if self.model is None else self.model
        if chosen not in ("", default) and chosen not in models_for(assistant):
            raise Refused(_("That model is not offered. Choose another."), "model")
        model = chosen or default
        if self.demo and has_credentials() and not (assistant.offers_demos or is_standalone()):
            raise Refused(_("This assistant doesn't offer the scripted demos."), "demo")
        if self.demo or not has_credentials():
            model = demo.MODEL
        return Options(
            model=model,
            chosen_model=chosen,
            effort=effort_kept(last, assistant) if self.effort is None else self.effort,
            time_zone=known_time_zone(self.time_zone or sender.time_zone),
            language=get_language() or settings.LANGUAGE_CODE,
            assistant=assistant.pk,
            tools_off=self.tools_off,
            parallel=self.parallel,
            long_cache=sender.is_chatting,
        )

    def _assistant(self, last: Options | None) -> Assistant:
        offered = Assistant.offered()
        if self.assistant is None:
            default = next(iter(offered.values()))
            return offered.get(last.assistant or 0, default) if last else default
        if self.assistant not in offered:
            raise Refused(_("That assistant is no longer offered. Choose another."), "assistant")
        return offered[self.assistant]


class Branches(StartsRun):
    told_of: list[RowId] = []  # From the error that named the side effects which it may repeat.


class Send(StartsRun):
    type: Literal["send"]
    id: UUID
    text: str
    attachments: list[str] = []  # Tickets, from uploads.
    decides: list[RowId] | None = None  # The waiting calls that the sender saw. None is all that wait.
    panel: str = ""  # The ticket of the panel in which it was written.
    steer: bool = False

    def start(self, sender: Sender, options: Options) -> None:
        try:
            attached = [uploads.redeem(sender.conversation_id, ticket) for ticket in self.attachments]
        except BadSignature:
            message = _("An attachment isn't this conversation's. Attach it again.")
            raise Refused(message, "attachments") from None
        about = self._about(sender.user)
        options = replace(options, steer=self.steer)
        actions.send(
            sender.user, sender.conversation_id, self.id, self.text, options, attached, self.decides, about
        )

    def _about(self, user: User) -> About | None:
        if not self.panel:
            return None
        try:
            about = Panel.redeem(user, self.panel).about
        except BadSignature:
            raise Refused(_("This panel was made for somebody else. Reload the page.")) from None
        if about is None:
            return None
        instance = about.find()
        if instance is None:
            raise Refused(deleted_in_words())
        return About.of(instance)


class Summarize(StartsRun):
    type: Literal["summarize"]

    def start(self, sender: Sender, options: Options) -> None:
        if not options.provider.follows_assistants:
            raise Refused(_("The scripted demo model can't write a summary."))
        actions.summarize(sender.user, sender.conversation_id, options)


class Unsend(Frame):
    type: Literal["unsend"]
    message: RowId

    def perform(self, sender: Sender) -> None:
        actions.unsend(sender.user, sender.conversation_id, self.message)


class Stop(Frame):
    type: Literal["stop"]

    def perform(self, sender: Sender) -> None:
        actions.stop(sender.user, sender.conversation_id)


class TakeBack(Frame):
    type: Literal["take_back"]
    returned: UUID

    def perform(self, sender: Sender) -> None:
        actions.take_back(sender.user, sender.conversation_id, self.returned)


class GoOn(StartsRun):
    type: Literal["retry", "continue"]

    def start(self, sender: Sender, options: Options) -> None:
        actions.go_on(sender.user, sender.conversation_id, options)


class Approve(Frame):
    type: Literal["approve"]
    call: RowId
    corrections: dict[str, str] = {}  # Ignoring these would run an input that a stale page doesn't show.

    def perform(self, sender: Sender) -> None:
        if self.corrections:
            raise Refused(_("Its card doesn't show its input. Reload the page."))
        decisions.approve(sender.user, sender.conversation_id, self.call)


class ApproveShown(Frame):
    type: Literal["approve_shown"]
    cards: dict[RowId, dict[str, str]] = Field(max_length=1_000)
    allows_tool: bool = False

    def perform(self, sender: Sender) -> None:
        decisions.approve_shown(sender.user, sender.conversation_id, self.cards, self.allows_tool)


class AskAgain(Frame):
    type: Literal["ask_again"]
    tool: str

    def perform(self, sender: Sender) -> None:
        decisions.ask_again(sender.user, sender.conversation_id, self.tool)


class Seen(Frame):
    """The user is looking at the chat, and so needs no mail about it."""

    type: Literal["seen"]

    def perform(self, sender: Sender) -> None:
        notices.seen(sender.user.pk, sender.conversation_id)


class Reply(Frame):
    type: Literal["deny", "answer"]
    call: RowId
    text: str = ""  # The reason, or the answer.

    def perform(self, sender: Sender) -> None:
        decide = decisions.deny if self.type == "deny" else decisions.answer
        decide(sender.user, sender.conversation_id, self.call, self.text)


class Cancel(Frame):
    type: Literal["cancel"]
    call: RowId

    def perform(self, sender: Sender) -> None:
        actions.cancel(sender.user, sender.conversation_id, self.call)


class Rate(Frame):
    type: Literal["rate"]
    message: RowId
    is_good: bool | None
    text: str | None = None

    def perform(self, sender: Sender) -> None:
        ratings.rate(sender.user, sender.conversation_id, self.message, self.is_good, self.text)


class Edit(Branches):
    type: Literal["edit"]
    id: UUID
    message: RowId
    text: str

    def start(self, sender: Sender, options: Options) -> None:
        branches.edit(
            sender.user, sender.conversation_id, self.message, self.id, self.text, options, self.told_of
        )


class Regenerate(Branches):
    type: Literal["regenerate"]
    message: RowId

    def start(self, sender: Sender, options: Options) -> None:
        branches.regenerate(sender.user, sender.conversation_id, self.message, options, self.told_of)


class Switch(Frame):
    type: Literal["switch"]
    message: RowId

    def perform(self, sender: Sender) -> None:
        branches.switch(sender.user, sender.conversation_id, self.message)


class Rerun(Branches):
    type: Literal["rerun"]
    call: RowId
    text: str | None = None  # Edited input.

    def start(self, sender: Sender, options: Options) -> None:
        branches.rerun(sender.user, sender.conversation_id, self.call, self.text, options, self.told_of)


class Replace(Branches):
    type: Literal["replace"]
    call: RowId
    text: str
    is_error: bool = False

    def start(self, sender: Sender, options: Options) -> None:
        branches.replace_result(
            sender.user, sender.conversation_id, self.call, self.text, self.is_error, options, self.told_of
        )


Branching = Edit | Regenerate | Switch | Rerun | Replace
Deciding = Approve | ApproveShown | AskAgain | Reply
AnyFrame = Send | Unsend | Summarize | Stop | TakeBack | GoOn | Cancel | Rate | Seen | Deciding | Branching
FRAMES: TypeAdapter[AnyFrame] = TypeAdapter(Annotated[AnyFrame, Field(discriminator="type")])
