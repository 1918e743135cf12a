import pytest

from chatapp.claude import history, request
from chatapp.claude.blocks import HistoryMessage, result_block, text_block
from chatapp.claude.history import LEFT_OUT, Omissions
from chatapp.claude.stream import Content

TEXT, BLANK = text_block("Hi"), text_block("\n")
THOUGHT = {"type": "thinking", "thinking": "Hm", "signature": "s"}
CALL = {"type": "tool_use", "id": "a", "name": "echo", "input": {}}
RESULT = result_block("a", "1", is_error=False)
SEARCH = {**CALL, "type": "server_tool_use", "id": "s"}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "s", "content": []}


def branch(*contents):
    return [HistoryMessage(n, ("user", "assistant")[n % 2], blocks) for n, blocks in enumerate(contents)]


def built(*contents, **omissions):
    return [message.blocks for message in history.build(branch(*contents), Omissions(**omissions))]


@pytest.mark.parametrize(
    ("blocks", "unfinished", "stop_reason", "withheld"),
    [
        ([THOUGHT, TEXT, CALL], [], "tool_use", []),
        ([BLANK, THOUGHT, TEXT], [], "end_turn", [0]),
        ([TEXT, THOUGHT], [], "end_turn", [1]),
        ([{**THOUGHT, "signature": ""}, TEXT], [], "end_turn", [0]),
        ([CALL, CALL], [1], "max_tokens", [1]),
        ([CALL, TEXT], [1], "", [0]),
        ([THOUGHT, CALL], [], "", [0, 1]),
        ([TEXT], [], "refusal", [0]),
    ],
)
def test_what_the_api_would_refuse_is_withheld(blocks, unfinished, stop_reason, withheld):
    assert history.withheld(Content(blocks, frozenset(unfinished)), stop_reason) == withheld


def test_a_server_call_waits_for_its_result_only_until_the_user_speaks():
    assert built([TEXT], [THOUGHT, SEARCH])[1] == [THOUGHT, SEARCH]
    assert built([TEXT], [THOUGHT, SEARCH], [TEXT]) == [[TEXT], [TEXT]]
    assert built([TEXT], [SEARCH, FOUND], [TEXT])[1] == [SEARCH, FOUND]


def test_server_calls_leave_with_their_results_and_citations():
    cited = {**TEXT, "citations": [{"url": "https://a.example"}]}
    assert built([TEXT], [SEARCH, FOUND, cited], [TEXT], server_calls_before=2)[1] == [TEXT]


def test_refused_results_still_answer_their_calls_and_a_refused_response_takes_its_results():
    assert built([TEXT], [CALL], [RESULT], refused=[2])[2][0]["content"].startswith(LEFT_OUT)
    assert built([TEXT], [CALL], [RESULT], refused=[1]) == [[TEXT], [text_block(LEFT_OUT)]]


def test_a_suspect_is_left_out_with_the_thinking_that_is_signed_over_it():
    contents = [TEXT], [THOUGHT, TEXT], [TEXT], [THOUGHT, TEXT], [TEXT]
    assert built(*contents, suspects=[2])[1:4] == [[THOUGHT, TEXT], [text_block(LEFT_OUT)], [TEXT]]


def test_thinking_that_was_left_out_never_returns():
    omissions = Omissions().without_thinking(1, 3).without_thinking(7, 9).without_thinking(5, 11)
    assert [depth for depth in range(13) if not omissions.hides_thinking(depth)] == [0, 4, 12]


def test_keys_that_other_servers_add_are_dropped():
    assert built([{**TEXT, "logprobs": [1], "citations": None}]) == [[TEXT]]


def test_the_end_of_the_request_before_is_marked_for_the_cache():
    assert request.cache_marks(branch([TEXT])) == ["system"]
    assert request.cache_marks(branch([TEXT], [CALL], [RESULT], [TEXT], [TEXT])) == ["system", 2]
