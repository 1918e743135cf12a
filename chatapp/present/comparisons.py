"""Answering a question again one call at a time, for Present to play beside the first answer."""

from collections.abc import Sequence
from dataclasses import replace
from uuid import UUID

from django.db.models import Q
from django.utils.translation import gettext as _

from chatapp.conversations import branches, limits
from chatapp.db.changes import changing_own
from chatapp.errors import Refused
from chatapp.models import Assistant, Branch, Conversation, Message, ModelCall, ToolCall
from chatapp.present.outline import Outline
from chatapp.render.viewer import Viewer
from chatapp.runs import lifecycle
from chatapp.runs.side_effects import among, of_sub_agents
from chatapp.toolbox.options import Options, default_model, has_credentials, models_for
from chatapp.users import User


def side_effects(turn: Sequence[Message]) -> list[str]:
    """The tools that ran in this turn and are not known to be read-only."""
    calls = ToolCall.objects.filter(message__in=turn)
    own = among(calls).values_list("name", flat=True)
    delegated = of_sub_agents(calls).values_list("name", flat=True)
    return sorted({*own, *delegated})


def can_answer(turn: Sequence[Message]) -> bool:
    """With no key only the demo model answers, and it knows only its own questions."""
    is_question = turn[0].kind == Message.Kind.USER and bool(turn[0].sent_blocks)
    return is_question and (has_credentials() or any(each.is_scripted for each in turn))


def latest_run_id(conversation: Conversation) -> int:
    return conversation.runs.order_by("pk").values_list("pk", flat=True).last() or 0


def start(
    user: User, conversation_id: UUID, last_id: int, seen_run_id: int, is_confirmed: bool, fallback: Options
) -> None:
    """Add a version to the turn that ends at `last_id`. When its run ends, the chat is back where it was.

    `seen_run_id` is the `latest_run_id` that the page knew, so a repeated request adds nothing.
    `fallback` has the user's time zone and language, for a turn that was imported without any.
    """
    with changing_own(user, conversation_id) as conversation:
        last = conversation.messages.filter(pk=last_id, state__in=Message.IN_TREE).first()
        if last is None:
            raise Refused(_("That version doesn't exist."))
        turn = list(conversation.branch(last.pk).messages(from_depth=last.depth))
        since = conversation.runs.filter(returns_to__isnull=False, pk__gt=seen_run_id)
        if since.filter(Q(head=turn[0]) | Q(head__parent=turn[0]) | Q(model_calls__leaf=turn[0])).exists():
            return
        if lifecycle.unfinished_run(conversation):
            raise Refused(_("Wait for the run to end, or stop it."))
        if not can_answer(turn):
            raise Refused(_("There is no message of yours here to answer."))
        if not is_confirmed and side_effects(turn):
            raise Refused(_("That could repeat a side effect. Reload the page to be asked."))
        limits.check_send_rate(user)
        shown_leaf_id = conversation.leaf_id
        run = branches.answer_again(conversation, turn, replace(_options_of(turn, fallback), parallel=False))
        run.returns_to = shown_leaf_id
        run.save(update_fields=["returns_to"])


def _options_of(turn: Sequence[Message], fallback: Options) -> Options:
    """Those that the turn was answered with, so that only the parallel switch differs."""
    request = ModelCall.objects.filter(response__in=turn).order_by("pk").last()
    if request is None:
        default = Assistant.default()
        return replace(fallback, assistant=default.pk, model=default_model(default))
    # A run with background calls takes later turns too, and then has their model and assistant.
    options = replace(Options.of(request.run), model=request.model, assistant=request.assistant or None)
    if not options.provider.follows_assistants:
        return options
    assistant = Assistant.offered().get(options.assistant or 0)
    if assistant is None:
        raise Refused(_("The assistant that answered this is no longer offered."))
    if options.model not in models_for(assistant):
        raise Refused(_("The model that answered this is no longer offered."))
    return options


def messages_beside(branch: Branch) -> list[int]:
    """What a share link presents beside its branch: the other side of each comparison of its turns.

    A turn's other versions stay private.
    """
    outline = Outline(branch, Viewer())
    shown = set(branch.messages().values_list("pk", flat=True))
    found: set[int] = set()
    for run in branch.conversation.runs.all():
        came_from = run.returns_to
        if came_from is None or run.head_id is None or run.head_id not in outline:
            continue
        question, *answer = outline.turn_to(run.head_id)
        if question not in shown:
            continue
        if run.head_id not in shown:
            found.update(answer)
        elif came_from in outline:  # The user has moved to the comparison from there.
            for turn in outline.turns_through(came_from):
                if turn[0] == question:
                    found.update(turn)
    return sorted(found - shown)
