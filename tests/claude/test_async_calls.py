"""Where late results go in a request, and how they are folded."""

from chatapp.claude import async_calls, history
from chatapp.claude.blocks import HistoryMessage, result_block, text_block
from chatapp.claude.history import Omissions


def branch(*words):
    """ "use:a", "running:a", "result:a" and "late:a", or "said" and "answer" for text."""
    blocks = {
        "use": lambda id_: {"type": "tool_use", "id": id_, "name": "build", "input": {}},
        "running": async_calls.running_result,
        "result": lambda id_: result_block(id_, "first", False),
        "late": lambda id_: async_calls.as_late(result_block(id_, "final", False)),
    }
    messages = []
    for depth, (kind, _, id_) in enumerate(word.partition(":") for word in words):
        block = blocks[kind](id_) if id_ else text_block(kind)
        role = "assistant" if kind in ("use", "answer") else "user"
        messages.append(HistoryMessage(depth, role, [block], is_late=kind == "late"))
    return messages


def sent(messages, **omissions):
    def word(block):
        return block.get("status") or block.get("content") or block.get("text", "use")[:6]

    return [" ".join(map(word, each.blocks)) for each in history.build(messages, Omissions(**omissions))]


OPEN = "said", "use:a", "running:a"


def test_late_results_follow_first_ones_in_one_message_and_precede_text():
    messages = branch(*OPEN, "use:b", "result:b", "said", "late:a")
    assert sent(messages)[3:] == ["use", "first completed", "said"]
    assert sent(branch(*OPEN, "answer", "said", "late:a"))[3:] == ["answer", "completed", "said"]


def test_a_running_result_that_no_response_followed_gives_way_to_the_final_one():
    assert sent(branch(*OPEN, "late:a", "said")) == ["said", "use", "final", "said"]


def test_a_folded_history_has_ordinary_pairs_and_never_ends_with_a_response():
    assert sent(branch(*OPEN, "answer", "late:a"), folded_before=9)[2:] == ["final", "answer", "[A bac"]
    assert sent(branch(*OPEN, "answer", "said", "late:a"), folded_before=9)[2:] == ["final", "answer", "said"]
    assert sent(branch(*OPEN), folded_before=9)[2].startswith("Still running")


def test_a_call_stays_open_though_the_message_with_its_first_result_is_left_out():
    assert sent(branch(*OPEN, "answer", "late:a"), refused=[2])[2:] == ["running", "answer", "completed"]


def test_a_folded_result_ends_a_server_calls_wait_as_the_users_words_do():
    messages = branch(*OPEN, "answer", "late:a")
    messages[3].blocks.append({"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}})
    assert (sent(messages)[3], sent(messages, folded_before=9)[3]) == ("answer use", "answer")


def test_folding_drops_thinking_once_when_it_begins_and_once_when_the_result_comes():
    messages = branch(*OPEN, "answer", "said", "answer", "late:a")
    assert Omissions().with_calls_folded(messages, ["build"], sent=4) == Omissions()
    folded = Omissions().with_calls_folded(messages[:5], [], sent=2)
    assert (folded.folded_before, folded.thinking) == (5, [[2, 4]])
    assert folded.with_calls_folded(messages[:6], ["build"], sent=4) == folded
    assert folded.with_calls_folded(messages, ["build"], sent=4).thinking == [[2, 6]]
