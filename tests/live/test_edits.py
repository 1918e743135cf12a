"""The edits that bring a tab's parts up to date."""

from hypothesis import given
from hypothesis import strategies as st

from chatapp.live import edits
from tests.support.tab import apply

PARTS = st.lists(
    st.lists(st.sampled_from([' id="a"', ' id="b"', "<p", ">", "é", "😀"]), max_size=12).map("".join),
    max_size=4,
)


@given(old=PARTS, new=PARTS)
def test_they_turn_any_parts_into_any_others(old, new):
    parts = list(old)
    for edit in edits.between(old, new):
        apply(parts, edit)
    assert parts == new


def test_the_rows_between_two_that_changed_are_not_sent_again():
    old = "".join(f'<div id="row-{number}">waiting</div>' for number in range(30))
    new = old.replace('-0">waiting', '-0">done').replace('-29">waiting', '-29">failed')
    assert [edit["html"] for edit in edits.between([old], [new])] == ["done", "failed"]


def test_a_new_paragraph_leaves_the_sources_below_it_in_place():
    old = ["<p>One</p>", "<ul><li>1</li></ul>"]
    new = ["<p>One.</p>", "<p>Two</p>", "<ul><li>1</li><li>2</li></ul>"]
    assert [edit["insert"] for edit in edits.between(old, new) if "insert" in edit] == ["<p>Two</p>"]


def test_a_part_that_comes_above_finished_text_is_all_that_is_sent():
    old = [f"<p>{number}</p>" for number in range(300)]
    assert edits.between(old, ["<p>New</p>", *old]) == [{"at": 0, "insert": "<p>New</p>"}]
