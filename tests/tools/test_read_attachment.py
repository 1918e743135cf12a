import re

import pytest

from tools import ToolContext
from tools.builtin.readers import read_attachment
from tools.context import Attachment

ROWS = "".join(f"{number},İzmir,Hà Nội\r\n" for number in range(3000))


def read(text, **arguments):
    return read_attachment("a.csv", ToolContext(files=[Attachment(text.encode(), name="a.csv")]), **arguments)


def test_a_test_makes_its_own_attachment():
    file = Attachment(b"a,b", name="Sales.CSV")
    assert (file.name, file.media_type, file.read(), file.text()) == ("Sales.CSV", "text/csv", b"a,b", "a,b")


def test_pages_add_up_to_the_whole_text():
    pages = [read(ROWS)]
    while more := re.search(r"offset=(\d+)\.]$", pages[-1]):
        pages.append(read(ROWS, offset=int(more[1])))
    assert "".join(page.partition("\n")[2].rpartition("\n")[0] for page in pages) == ROWS
    assert read(ROWS, offset=-8).endswith("line 3000.]\nHà Nội\r\n\n[End of file.]")


def test_a_search_ignores_case_and_gives_lines_with_their_places():
    assert read(ROWS, search="2999,izmir,HÀ").splitlines() == [
        "[Occurrences from offset 0 on: 1.]",
        f"line 3000, offset {ROWS.index('2999,')}: 2999,İzmir,Hà Nội",
    ]


def test_a_search_counts_all_matches_and_says_where_to_go_on():
    first, *lines, last = read(ROWS, search="nội").splitlines()
    assert (first, len(lines)) == ("[Occurrences from offset 0 on: 3000.]", 40)
    assert "\nline 41," in read(ROWS, search="nội", offset=int(re.search(r"\d+", last)[0]))


def test_a_search_is_never_a_pattern_and_shows_only_a_part_of_a_long_line():
    found = read("a" * 5000 + "(a+)+$" + "a" * 5000, search="(a+)+$")
    assert found.endswith(f"offset 4800: …{'a' * 200}(a+)+${'a' * 200}…")


@pytest.mark.parametrize(
    ("arguments", "cause"), [({"offset": 3}, "has 3 characters"), ({"search": "x" * 201}, "200 characters")]
)
def test_bad_input_is_named(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        read("abc", **arguments)


def test_two_files_of_one_name_are_told_apart_by_id():
    context = ToolContext(files=[Attachment(data, name="a.csv") for data in (b"old", b"new")])
    old, new = (each.id for each in context.files)
    with pytest.raises(ValueError, match=f"Several.*{old}.*{new}"):
        read_attachment("a.csv", context)
    assert [read_attachment(id_, context).splitlines()[1] for id_ in (old, new)] == ["old", "new"]
