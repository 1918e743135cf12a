import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chatapp.render import markdown
from chatapp.render.markdown import formulas
from chatapp.render.markdown.growing import GrowingMarkdown
from tests.support.markdown import page
from tests.support.tab import soup


@pytest.mark.parametrize("shape", ["So {}.", "**{}**", "- {}", "设{}为", "|a|b|\n|-|-|\n|{}|c|"])
@pytest.mark.parametrize(
    "source", [r"\(a_1 + b_1\)", "$a*b*c$", "$|x|$", "$2x$", r"$p=25.6\$$", r"$$r\,dr$$", r"\[x^2\]"]
)
def test_a_formula_is_drawn_and_keeps_its_source(shape, source):
    shown = page(shape.format(source))
    assert (len(shown.select("math")), shown.select_one(".source").text) == (1, source)


@pytest.mark.parametrize(
    "tex",
    [r"O(n \log n)", r"a \implies b \iff c \pmod n \dots", r"\operatorname{f}~\text{a b}", r"a \tag{1}"],
)
def test_everyday_commands_are_known(tex):
    assert page(f"$${tex}$$").math


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("\\[\nx = \\{1, 2\\} \\\\ y*z*w\n\\]", ["x={1,2}", "y∗z∗w"]),
        ("So:\n$$\na\n=\nb \\\\\n- 50% c\n$$\nand", ["a=b", "−50%c"]),
        ("> $$\n> a \\\\\n> b\n> $$", ["a", "b"]),
        ("1. So\n   \\begin{align*}\n   a &= b \\\\[2pt] c &= d\n   \\end{align*}", ["a=b", "c=d"]),
    ],
)
def test_a_displayed_formula_keeps_its_lines_without_inline_style(text, rows):
    shown = page(text)
    assert [row.text for row in shown.select("math[display=block] mtr")] == rows
    assert shown.select(".copyable [data-copy]")
    assert not shown.select("[style], p div")


@pytest.mark.parametrize(
    "text",
    [
        "$3 or $7, $5-$10, US$5 and 6$, $5 or 10$",
        "$HOME/$USER, ${A}/${B}, $(pwd)/$(date), $PATH:$HOME, $a_1.$b",
        "$/PR is down but $/day is up",
        "月成本 $148+ → $19（年省 ~$1,550）；$15.4/月",
        "Rated $$ or $$$, and cheap is $",
        "export A=$B^2$; echo '$X_1$'",
    ],
)
def test_prices_and_variables_stay_text(text):
    assert (page(text).text, page(text).math) == (text, None)


@pytest.mark.parametrize(
    "tex",
    [
        r"\frac{a",
        r"\href{javascript:x}{<b>}",
        r"\hspace{9999em}x",
        r"\def\a{xxxxxxxx}\def\b{\a\a\a\a}\b\b\b",
        "x+" * formulas.LONGEST_FORMULA + "x",
        "x^" + "{" * (formulas.LONGEST_FORMULA - 2),
        "x^{" * 900 + "}" * 900,
        r"\sqrt" * 790 + " x",
    ],
    ids=lambda tex: tex[:12],
)
def test_a_wrong_or_huge_formula_shows_its_source(tex):
    shown = page(f"$${tex}$$")
    assert (shown.select_one("code.tex").text, shown.math) == (f"$${tex}$$", None)


def test_a_half_written_formula_is_its_source_and_nothing_else():
    growing, source = GrowingMarkdown(), "$$\n\\frac{a}{b}\n=\n- c\n$$"
    for end, character in enumerate(source[:-1], 1):
        growing.add(character)
        assert [soup(part).text for part in growing.render()] == [source[:end]]


FRAGMENTS = ["$", "$$", "\\(", "\\)", "\\[", "\\]", "\\text{", "}", "<img src=x>", "x^2", "\n", "\n\n", "`"]
FRAGMENTS += ["[", "![", "](http://a.b/", ")", ' "', '"', "**", "# ", "> ", "[^1]", "\ufdd1", "|", "\n|-|\n"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=15))
def test_each_part_is_one_safe_element_with_no_stand_in_left(fragments):
    for part in markdown.render("".join(fragments)):
        assert len(soup(part).contents) == 1
        assert not soup(part).select("img, [style]")
        assert not any("\ufdd0" <= character <= "\ufdd6" for character in part)
