"""What a delegated call ends with: its sub-agent's answer, or an error that says what that had changed."""

from dataclasses import replace

from chatapp.claude import citations
from chatapp.claude.blocks import to_json
from chatapp.models import Message, Run, ToolCall
from chatapp.runs import results, side_effects
from chatapp.toolbox import call_errors
from tools import Source, sources
from tools.results import Outcome, failed


def hand_over(call: ToolCall, sub_run: Run) -> None:
    """Give the delegated call the tables and files that its sub-agent has made so far."""
    own = sub_run.tool_calls.filter(message__state=Message.State.DONE).exclude(outputs=[]).order_by("pk")
    outputs = [each for found in own.values_list("outputs", flat=True) for each in found]
    outputs.sort(key=lambda each: "is_in_trace" in each)  # See files.outputs.keep.
    if outputs != call.outputs:
        call.outputs = outputs
        call.save(update_fields=["outputs"])


def end(call: ToolCall, sub_run: Run, outcome: Outcome | None = None) -> ToolCall:
    """The caller saves it. A `sub_run` that is unfinished is being stopped, and starts no more calls."""
    hand_over(call, sub_run)
    outcome = outcome or _how_it_ended(sub_run)
    lines = [outcome.text]
    if outcome == call_errors.COPIED:
        lines.append("It may have gone on since. What follows was so when the copy was made.")
    if outcome.state != "success":
        lines += side_effects.in_words(sub_run) + _last_words(sub_run)
    if call.outputs:
        names = [each.get("name") or each["title"] or "a table" for each in call.outputs]
        lines.append(f"[The user has got these tables and files from the sub-agent: {to_json(names)}]")
    text, call.sources = sources.append("\n".join(lines), outcome.sources)
    results.end(call, outcome, sub_run.ended_at)  # It tells by the bare outcome whether the end is known.
    results.set_outcome(call, replace(outcome, text=text))
    return call


def _how_it_ended(sub_run: Run) -> Outcome:
    if sub_run.state == Run.State.DONE and sub_run.head and not sub_run.reason:
        return Outcome("success", sub_run.head.text, sources=_cited_in(sub_run.head))
    if sub_run.stop_requested:
        return call_errors.SUB_AGENT_STOPPED
    if sub_run.state in (*Run.UNFINISHED, Run.State.STOPPED):
        return call_errors.SUB_AGENT_LEFT
    return failed(f"The sub-agent ended before it had finished. The cause: {sub_run.reason}.")


def _cited_in(report: Message) -> tuple[Source, ...]:
    """So that Claude can cite them in turn."""
    found = []
    for passage in dict.fromkeys(each for block in report.blocks for each in citations.passages_in(block)):
        title = f"{passage.title}, page {passage.pages}" if passage.pages else passage.title
        found.append(Source(passage.quote, title, passage.url))
    return tuple(found)


def _last_words(sub_run: Run) -> list[str]:
    last = sub_run.branch.messages().filter(kind=Message.Kind.ASSISTANT, state=Message.State.DONE).last()
    if last and last.text.strip():
        return ["Its last words:", last.text]
    return []
