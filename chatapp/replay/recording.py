"""One branch of a conversation as turns to replay, from the database or from a file."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

from django.db.models import F

from chatapp.claude import async_calls, demo, media, tool_search
from chatapp.claude.blocks import SERVER_CALLS, HistoryMessage, Json, blocks_of, call_ids, result_block
from chatapp.db.transactions import snapshot
from chatapp.exchange.bundle import Bundle
from chatapp.models import Branch, Message, ModelCall, ToolCall, stored_files
from chatapp.toolbox.options import Options
from chatapp.users import User

_NO_RESULT = "Error: The recording ends before this call's result."


@dataclass(frozen=True)
class RecordedTurn:
    number: int  # From 1.
    history: list[HistoryMessage]  # It ends with the user's message.
    replies: list[HistoryMessage]  # Claude's responses and their results.
    model_calls: list[ModelCall]  # Of those responses. An imported log has none.
    executions: list[ToolCall]  # Loaded only on request.
    owner: User | None  # None in a file.
    is_imported: bool  # If so, its assistant's id may be another installation's.
    read_file: Callable[[str], bytes]  # By hash.
    sub_agent: int = 0  # Which of that turn's sub-agents this is, from 1. 0 is the turn itself.

    @property
    def options(self) -> Options:
        """Regenerate may have chosen others than the message did."""
        if not self.model_calls:
            return Options(model="")
        return Options.of(self.model_calls[-1].run)

    @property
    def is_demo(self) -> bool:
        return self.options.model == demo.MODEL

    @property
    def blocks(self) -> list[Json]:
        return blocks_of(self.replies)

    @property
    def attached(self) -> list[Json]:
        blocks = blocks_of(each for each in self.history if not each.is_compaction)
        return list(media.sources_in(block for block in blocks if block["type"] != "tool_result"))

    @property
    def uses_server_tools(self) -> bool:
        return any(each["type"] in SERVER_CALLS and not tool_search.is_search(each) for each in self.blocks)

    @property
    def is_answered(self) -> bool:
        """Otherwise it was stopped, failed, or still goes on."""
        is_cut = bool(self.model_calls) and not self.model_calls[-1].stop_reason
        last = self.replies[-1] if self.replies else self.history[-1]
        return last.role == "assistant" and not is_cut and all(b["type"] != "tool_use" for b in last.blocks)

    def calls(self) -> list[tuple[Json, Json]]:
        """Each call, with the last result that it got in this turn. A replay has nothing to `wait` for."""
        results = {b["tool_use_id"]: b for b in self.blocks if b["type"] == "tool_result"}
        is_async = any(async_calls.WAIT_TOOL in call.prompt.tools for call in self.model_calls)
        calls = [block for block in self.blocks if block["type"] == "tool_use"]
        if is_async:
            calls = [call for call in calls if call["name"] != async_calls.WAIT]
        missing = result_block("", _NO_RESULT, is_error=True)
        return [(call, async_calls.as_ordinary(results.get(call["id"], missing))) for call in calls]

    def compactions(self) -> list[tuple[int, HistoryMessage]]:
        """Each after the number of calls that came before it."""
        ids = {call["id"] for call, _result in self.calls()}
        found = []
        made = 0
        for message in self.replies:
            made += len(ids & call_ids(message.blocks))
            if message.is_compaction:
                found.append((made, message))
        return found

    def opening(self) -> list[HistoryMessage]:
        """The history, and the late results that earlier turns' background calls got in this one."""
        own = {block["id"] for block in self.blocks if block["type"] == "tool_use"}
        late = [each for each in self.replies if each.is_late]
        late = [each.holding([b for b in each.blocks if b["tool_use_id"] not in own]) for each in late]
        return [*self.history, *(each for each in late if each.blocks)]


@snapshot()
def of_branch(branch: Branch, with_executions: bool = False) -> list[RecordedTurn]:
    conversation = branch.conversation
    messages = branch.messages()
    requests = ModelCall.objects.filter(response__in=messages).prefetch_related("prompt", "run")
    executions = ToolCall.objects.filter(result_messages__in=messages.filter(kind=Message.Kind.RESULTS))
    executions = executions.annotate(depth=F("message__depth")).order_by("index")
    turns = _turns(
        list(messages),
        {call.depth: call for call in requests.annotate(depth=F("response__depth"))},
        [(call.depth, call) for call in executions] if with_executions else [],
        conversation.owner,
        conversation.imported_at is not None,
        partial(stored_files.read, conversation.root_id),
    )
    used = branch.sub_agents()
    return _with_sub_agents(turns, [(each.depth, of_branch(each.branch(), with_executions)) for each in used])


def of_bundle(bundle: Bundle, root: Bundle | None = None) -> list[RecordedTurn]:
    messages = bundle.branch()
    contents = {file.hash: file.data for file in (root or bundle).files}
    kept = {id(message) for message in messages}  # Unsaved rows can't be hashed.

    def read_file(hash: str) -> bytes:
        if hash not in contents:
            raise FileNotFoundError(hash)
        return contents[hash]

    requests = {call.response.depth: call for call in bundle.model_calls if id(call.response) in kept}
    executions = [
        (call.message.depth, call)
        for message, call in bundle.results
        if id(message) in kept and message.kind == Message.Kind.RESULTS
    ]
    turns = _turns(messages, requests, executions, owner=None, is_imported=True, read_file=read_file)
    delegated = {id(call): own for call, own in bundle.sub_agents}
    used = [(depth, delegated[id(call)]) for depth, call in executions if id(call) in delegated]
    return _with_sub_agents(turns, [(depth, of_bundle(own, bundle)) for depth, own in used])


def _with_sub_agents(
    turns: list[RecordedTurn], used: list[tuple[int, list[RecordedTurn]]]
) -> list[RecordedTurn]:
    """Each turn, and then the one turn of each of its sub-agents. `used` has the depths of their calls."""
    found = []
    for turn in turns:
        depths = {each.depth for each in turn.replies}
        own = [each for depth, recorded in used if depth in depths for each in recorded]
        found.append(turn)
        found += [replace(each, number=turn.number, sub_agent=number) for number, each in enumerate(own, 1)]
    return found


def _turns(
    messages: list[Message],
    requests: dict[int, ModelCall],
    executions: Iterable[tuple[int, ToolCall]],
    owner: User | None,
    is_imported: bool,
    read_file: Callable[[str], bytes],
) -> list[RecordedTurn]:
    """`requests` and `executions` come with the depth of their response."""
    whole = [
        HistoryMessage(
            each.depth,
            each.role,
            each.sent_blocks,
            is_late=each.kind == Message.Kind.LATE,
            is_compaction=each.kind == Message.Kind.COMPACTION,
        )
        for each in messages
        if each.state == Message.State.DONE
    ]
    starts = [each.depth for each in messages if each.kind == Message.Kind.USER]
    openings = [each.depth for each in messages if each.kind in Message.OPENS_TURN]
    ends = dict(pairwise([*openings, len(whole)]))
    return [
        RecordedTurn(
            number,
            whole[: start + 1],
            whole[start + 1 : end],
            [requests[depth] for depth in range(start, end) if depth in requests],
            [call for depth, call in executions if start < depth < end],
            owner,
            is_imported,
            read_file,
        )
        for number, (start, end) in enumerate(((each, ends[each]) for each in starts), 1)
    ]
