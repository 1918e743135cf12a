"""What one more typical turn costs in a long conversation, and in a shorter one."""

import json
import re
import uuid
from contextlib import AsyncExitStack
from typing import Any

from benchmarks.model import Model
from benchmarks.servers import Tooltrail
from benchmarks.turns import Cost, play, question

LENGTHS = 50, 500  # In turns.
SAMPLES = 7
MESSAGES_IN_A_TURN = 4  # The question, the calls, their results and the answer.

# The lists of an export that grow with each turn. In each, a field, and the list that it is an index into.
_REFERENCES = {
    "messages": {"parent": "messages"},
    "runs": {"last_message": "messages"},
    "model_calls": {"run": "runs", "leaf": "messages", "response": "messages"},
    "tool_calls": {"run": "runs", "message": "messages"},
}


async def further_turns(server: Tooltrail, model: Model) -> list[Cost]:
    """The median for each of `LENGTHS`. The conversations take turns, each with one tab open."""
    export = await _export_of_one_turn(server, model)
    costs: dict[int, list[Cost]] = {length: [] for length in LENGTHS}
    async with AsyncExitStack() as stack:
        tabs = {}
        for length in LENGTHS:
            conversation = await server.import_json(_repeated(export, length))
            tabs[length] = await stack.enter_async_context(await server.connect(conversation))
        for played in range(1 + SAMPLES):
            for length, tab in tabs.items():
                prompt = question()
                costs[length].append(await play(server, tab, model, [prompt]))
                sent = model.history_length[prompt]
                assert sent == MESSAGES_IN_A_TURN * (length + played), f"Only {sent} messages were sent"
    return [Cost.median(each[1:]) for each in costs.values()]  # The first turn may fill caches.


async def _export_of_one_turn(server: Tooltrail, model: Model) -> dict[str, Any]:
    conversation = str(uuid.uuid4())
    async with await server.connect(conversation) as tab:
        await play(server, tab, model, [question()])
    url = f"{server.url}/c/{conversation}/export/tooltrail/"
    async with server.http.get(url, raise_for_status=True) as answer:
        return dict(await answer.json())


def _repeated(export: dict[str, Any], times: int) -> dict[str, Any]:
    """The export of a conversation in which the one turn of `export` was played that many times."""
    text, leaf = json.dumps(export), None
    whole = {**export, **{name: [] for name in (*_REFERENCES, "results")}}
    for number in range(times):
        turn = json.loads(re.sub(r"toolu_\w{4}", f"toolu_{number:04}", text))
        offsets = {name: len(whole[name]) for name in _REFERENCES}
        for name, references in _REFERENCES.items():
            for record in turn[name]:
                record |= {
                    k: record[k] + offsets[to] for k, to in references.items() if record[k] is not None
                }
            whole[name] += turn[name]
        turn["messages"][0] |= {"parent": leaf, "client_id": str(uuid.uuid4())}
        whole["results"] += [
            [message + offsets["messages"], call + offsets["tool_calls"]] for message, call in turn["results"]
        ]
        leaf = turn["conversation"]["leaf"] + offsets["messages"]
    return {**whole, "conversation": {**export["conversation"], "leaf": leaf}}
