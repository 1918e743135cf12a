"""Replies that plain Markdown would misread."""

import pytest

from chatapp.render import markdown
from chatapp.render.markdown.growing import GrowingMarkdown
from tests.support.markdown import page
from tests.support.replies import pieces
from tests.support.tab import soup


def streamed(text, size):
    growing = GrowingMarkdown()
    for piece in pieces(text, size):
        growing.add(piece)
        yield growing.render()


@pytest.mark.parametrize(
    "text",
    [
        r"Path C:\Users\kim\.ssh and \\srv\share",
        r"C:\Program Files\.config and D:\_old\__init__.py",
        r"Delete C:\tmp\*.log and C:\tmp\*.bak",
        r"HKLM\Software\#1\(x86) or \\?\C:\a",
        r"r\,dr and example\.com",
        r"¯\o/¯",
        "[^a-z] and [^0-9]",
        "a<br>b",
        "&#xFDD1;24&#xFDD2;",
    ],
)
def test_every_character_is_kept(text):
    assert page(text).text == text


def test_escapes_still_escape_and_a_path_can_be_bold():
    shown = page(r"1\. \*a\* \[1\] snake\_case \$5 **C:\dir\**")
    assert (shown.text, shown.strong.text) == ("1. *a* [1] snake_case $5 C:\\dir\\", "C:\\dir\\")


@pytest.mark.parametrize("shape", ["`{}`", "```\n{}\n```", "    {}", "> - ~~~\n>   {}\n>   ~~~"])
@pytest.mark.parametrize("code", [r"$a<b$ \(c\) [^1] C:\a\_b", "<b> https://a.org。"])
def test_code_is_left_alone(shape, code):
    assert page(shape.format(code)).code.text.strip() == code


def test_bold_ends_beside_cjk_punctuation():
    shown = page("**提醒：**请先保存。これは**「大切」**です。**참고(메모)**입니다")
    assert [each.text for each in shown.select("strong")] == ["提醒：", "「大切」", "참고(메모)"]


def test_a_bare_address_ends_at_cjk_punctuation():
    shown = page("请看 https://example.org/指南。然后**重启**，[谢谢](https://a.org/a，b)")
    assert [each.text for each in shown.select("a")] == ["https://example.org/指南", "谢谢"]
    assert (shown.text, shown.strong.text) == ("请看 https://example.org/指南。然后重启，谢谢", "重启")


def test_each_block_runs_the_way_most_of_its_words_do():
    shown = page("Tooltrail مرحبا بك!\n\n- بند أول\n\nThe word שלום means peace.\n\n```\nبند\n```")
    assert [each.get("dir") for each in shown.contents] == ["rtl", "rtl", None, None]


def test_br_breaks_a_line_in_a_cell_but_not_in_its_code():
    cells = page("|a|b|\n|-|-|\n|a<br>b<BR/>c|`<br>` <i>|").select("td")
    assert [(cell.text, len(cell.select("br"))) for cell in cells] == [("abc", 2), ("<br> <i>", 0)]


def test_markdown_is_read_between_tags_which_stay_text():
    shown = page("<answer>\n**Yes**, see:\n- one\n- two\n</answer>\n\n<pre> keeps spaces.\n\n## Next")
    assert [(each.name, each.text.split()) for each in shown.contents] == [
        ("p", ["<answer>", "Yes,", "see:"]),
        ("ul", ["one", "two"]),
        ("p", ["</answer>"]),
        ("p", ["<pre>", "keeps", "spaces."]),
        ("h2", ["Next"]),
    ]


def test_footnotes_are_marked_and_an_unused_one_is_kept():
    shown = page("So[^1] and[^why].\n\n[^1]: https://a.org\n[^why]: *Because*\n\n[^3]: Unused")
    assert [each.text for each in shown.select("sup")] == ["[1]", "[why]", "[1]", "[why]", "[3]"]
    assert [each.text.split() for each in shown.select(".footnote")] == [
        ["[1]", "https://a.org", "[why]", "Because"],
        ["[3]", "Unused"],
    ]


@pytest.mark.parametrize("size", [1, 9, 1000])
def test_streaming_loses_its_place_neither_in_a_formula_nor_at_a_tag(size):
    text = "<a>\n- one\n</a>\n\n$$\nx\n=\n- y\n+ z\n$$\n\n# Two\n\n\\[\nb\n\\]\n\nEnd[^1]\n\n[^1]: Note\n"
    *_, last = streamed(text, size)
    assert last == markdown.render(text)


@pytest.mark.parametrize("after", ["", "So", "\nSo it is, and the answer goes on.\n\nAnd on"])
@pytest.mark.parametrize("line", ["value = compute(1, 2, 3)  # A line of some length\n", "x" * 300])
def test_a_long_code_block_is_one_as_soon_as_it_ends(line, after):
    code = (line * 100).rstrip() + "\n"
    *_, last = streamed(f"First:\n\n```python\n{code}```\n{after}", 200)
    shown = soup("".join(last))
    assert [each.text for each in shown.select("pre")] == [code]
    assert [each.text for each in shown.select("p")] == ["First:", *filter(None, after.split("\n"))]
