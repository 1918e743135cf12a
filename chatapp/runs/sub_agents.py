"""Sub-agents. Each is a conversation with one run, for which its parent's call waits as a row.

A sub-agent's transitions only wake its parent's run. That then looks at what is stored, as it always does.
"""

import json
from dataclasses import asdict, replace

from chatapp import waits
from chatapp.claude import media
from chatapp.claude.blocks import Json, text_block
from chatapp.claude.history import Omissions
from chatapp.db.changes import include
from chatapp.models import Conversation, Message, ModelCall, Run, ToolCall, stored_files
from chatapp.runs import lifecycle, results, sub_agent_results
from chatapp.toolbox import permissions
from chatapp.toolbox.options import Options, model_named, provider
from tools.definition import Tool
from tools.results import failed
from tools.text import shorten

MOST_AT_ONCE = 8
MOST_IN_A_TURN = 32
TOO_MANY = failed(
    f"This call was not run: a turn can have {MOST_IN_A_TURN} sub-agents at most. Do this task yourself."
)

_RUNS = Run.objects.select_related("conversation")


def admit(run: Run, call: ToolCall) -> bool:
    """Count a queued call among the turn's sub-agents, unless that has too many."""
    if not call.is_delegated and run.tally.sub_agents < MOST_IN_A_TURN:
        run.tally = replace(run.tally, sub_agents=run.tally.sub_agents + 1)
        call.is_delegated = True
        if call.pk:
            call.save(update_fields=["is_delegated"])
    return call.is_delegated


def at_work(calls: list[ToolCall]) -> int:
    """One that waits for somebody else than its user, perhaps for days, gives up its place."""
    return sum(call.awaits_sub_agent and not waits.is_for_others(call) for call in calls)


def start(run: Run, call: ToolCall, tool: Tool) -> None:
    parent = run.conversation
    parent.has_sub_agents = True
    task = tool.arguments(json.loads(call.input))["task"]
    own = Conversation(owner=parent.owner, parent=parent, parent_call=call, title=title_of(task))
    own.set_about(parent.about)
    own.save(force_insert=True)
    include(own)

    attached = _attached(run, call)
    message = Message(kind=Message.Kind.USER, blocks=[*attached, text_block(task)])
    options = _options(run, call)
    message.options = asdict(options)
    message.withheld = _too_much_to_send(attached, options.model)
    lifecycle.begin(own, message)


def title_of(task: str) -> str:
    return shorten(" ".join(task.strip().partition("\n")[0].strip("#* \r").split()), 200)


def _options(run: Run, call: ToolCall) -> Options:
    options = Options.of(run)
    if call.background_at:  # It waited for an approver, and the chat has gone on, perhaps with other choices.
        asker = call.message
        opening = run.conversation.branch(asker.pk).messages(from_depth=asker.depth)[0]
        options = Options.read(opening.options | {"model": asker.model, "assistant": asker.assistant or None})
    return replace(
        options,
        model=options.load_assistant().sub_agent_model or options.model,
        tools_off=[*options.tools_off, *permissions.withheld_from(options.model)],
        is_sub_agent=True,
        steer=False,
        long_cache=False,
    )


def _attached(run: Run, call: ToolCall) -> list[Json]:
    """The branch's attachments, but for those of a message that the API refused or Claude declined."""
    if not stored_files.may_have_any(run.conversation_id):
        return []
    request = ModelCall.objects.filter(response=call.message_id).first()
    omissions = Omissions(**request.omissions) if request else Omissions()
    messages = run.conversation.branch(call.message_id).messages().filter(kind=Message.Kind.USER)
    messages = messages.exclude(depth__in=[*omissions.refused, *omissions.declined])
    return [
        block for each in messages for block in each.sent_blocks if block["type"] in ("image", "document")
    ]


def _too_much_to_send(attached: list[Json], model: str) -> list[int]:
    """A branch can have more than one request to this model holds. The oldest are then there for tools."""
    most_pages = model_named(model).most_pdf_pages
    first = 0
    while media.excess(media.sources_in(attached[first:]), provider(), most_pages):
        first += 1
    return list(range(first))


def follow(calls: list[ToolCall]) -> None:
    """End the calls whose sub-agents have ended, and give each of the others its `sub_run`."""
    awaiting: dict[int | None, ToolCall] = {call.pk: call for call in calls if call.awaits_sub_agent}
    if not awaiting:
        return
    ended = []
    for sub_run in _RUNS.filter(conversation__parent_call__in=awaiting):
        call = awaiting[sub_run.conversation.parent_call_id]
        if sub_run.state in Run.UNFINISHED:
            call.sub_run = sub_run
            if call.needs_a_person:  # They may be asked about a table.
                sub_agent_results.hand_over(call, sub_run)
        else:
            ended.append(sub_agent_results.end(call, sub_run))
    results.save(ended)


def run_of_its_turn(run: Run) -> Run | None:
    """The one that `run` is a sub-agent of, unless the chat has gone on beside it."""
    call_id = run.conversation.parent_call_id
    if call_id is None:
        return None
    return _RUNS.filter(tool_calls=call_id, tool_calls__background_at=None).first()


def wake_parent(run: Run) -> None:
    """`run` has ended, or has begun or ceased to wait for a person."""
    call_id = run.conversation.parent_call_id
    if call_id and (parent := _RUNS.filter(tool_calls=call_id, state__in=Run.UNFINISHED).first()):
        lifecycle.resume(parent)
