"""Markdown whose cost would grow faster than its length."""

import itertools

import pytest

from chatapp.render import markdown
from chatapp.render.markdown import highlighting, shielding
from chatapp.render.markdown.growing import LONGEST_UNCUT, GrowingMarkdown
from tests.support.markdown import page
from tests.support.replies import pieces
from tests.support.tab import soup


@pytest.mark.parametrize("before", ["", "Text\n\n", "Text\r\r", "\ufeff"])
@pytest.mark.parametrize("mark", [">", "> ", "- ", "1. ", "> * "])
def test_nesting_is_capped_and_the_deeper_marks_are_text(before, mark):
    shown = page(before + mark * 30_000 + "end")
    assert len(shown.select("blockquote, li")) == shielding.DEEPEST
    left = 30_000 - shielding.DEEPEST // len(mark.split())
    assert shown.select("blockquote, li")[-1].text.strip() == mark * left + "end"


def test_code_and_rules_with_many_marks_are_unchanged():
    code = ">" * 50 + "\n" + "|-" * 50 + "\n" + "x\n" * 50
    assert page(f"```\n{code}```").code.text == code
    assert page("* " * 40).hr


def test_a_table_that_would_be_mostly_filling_is_text():
    text = "|a" * 1000 + "\n" + "|-" * 1000 + "\nx" * 1000
    shown = page(text + "\n\n|a|b|c|\n|-|-|-|\n|short|")
    assert shown.p.text == text
    assert [cell.text for cell in shown.select("td")] == ["short", "", ""]


def test_a_wide_table_that_is_full_stays_a_table():
    assert len(page("|a" * 200 + "\n" + "|-" * 200 + ("\n" + "|x" * 200) * 5).select("td")) == 1000


@pytest.mark.parametrize("start", ["|-", "> ", "a "])
def test_a_long_run_of_spaces_near_a_pipe_loses_nothing(start):
    assert page(start + " " * 300_000 + "x|").text.strip().endswith("x|")


@pytest.mark.parametrize("start", ["", "> ", "- ", "# ", "```\n", "<div>", "|a|\n|-|\n|"])
@pytest.mark.parametrize("letter", ["é", ">", "["])
def test_an_endless_line_is_never_parsed_whole_while_it_streams(start, letter, monkeypatch):
    parse, parsed = markdown.parse, []
    monkeypatch.setattr(markdown, "parse", lambda text: parsed.append(len(text)) or parse(text))
    growing = GrowingMarkdown()
    for piece in pieces(start + letter * 40_000, 2000):
        growing.add(piece)
        parts = growing.render()
    shown = soup("".join(parts))
    assert max(parsed) < LONGEST_UNCUT + 2100
    assert shown.text.count(letter) + len(shown.select("blockquote")) >= 40_000
    assert start != "```\n" or not shown.select("p")


def test_a_lexer_that_is_too_slow_is_given_up(monkeypatch):
    monkeypatch.setattr(highlighting, "thread_time", itertools.count().__next__)
    shown = page("```python\nif slow < 1: pass\n```")
    assert (shown.code.text, shown.code.span) == ("if slow < 1: pass\n", None)


@pytest.mark.parametrize("code", ['"' + "a" * 2000 + '"\n', "int" + "\n" * 200])
def test_a_very_long_line_or_gap_is_not_given_to_a_lexer(code):
    shown = page(f"```c\n{code}```")
    assert (shown.code.text, shown.code.span) == (code, None)
