from chatapp.claude.blocks import HistoryMessage, text_block
from chatapp.claude.failures import Cause
from chatapp.claude.history import Omissions
from chatapp.claude.suspects import next_probe


def test_what_is_left_out_already_is_not_tried_again():
    roles = ["user", "assistant", "user", "user"]
    branch = [
        HistoryMessage(depth=depth, role=role, blocks=[text_block("Hi")]) for depth, role in enumerate(roles)
    ]
    assert next_probe(branch, Omissions(refused=[2]), Cause.REFUSED) == [1]
    assert next_probe(branch, Omissions(refused=[1, 2]), Cause.REFUSED) == []
