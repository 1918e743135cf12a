import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chatapp.live import edits
from chatapp.render import markdown
from chatapp.render.markdown.growing import GrowingMarkdown
from tests.support.markdown import page
from tests.support.replies import pieces
from tests.support.tab import apply, soup

SAMPLE = """# Title

Some *text* with `code`.
A second line.

1. one
2. two
   - inner

```python
x = "a"

y = 2
```

| a | b |
|---|--:|
| 1 | 2 |

> quoted

---
The end.
"""
LONG = {
    "code": lambda n: "```\n" + "".join(f"line {i}\n" for i in range(n)) + "```\n",
    "table": lambda n: "|a|b|\n|-|-|\n" + "".join(f"|line {i}|x|\n" for i in range(n)),
    "list": lambda n: "".join(f"{i + 1}. line {i}\n" for i in range(n)),
    "paragraph": lambda n: "".join(f"line {i} " for i in range(n)),
    "paragraphs": lambda n: "".join(f"line {i}\n\n" for i in range(n)),
}


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script>",
        "a <img src=x onerror=alert(1)> b",
        "List<String> and Map<K, V>",
        "$3 and $7",
        "3~5 or 7~9",
        "<!-- a comment -->",
        "[note]: important",
        "[click](javascript:alert(1))",
        "[click](data:text/html,<b>)",
        "[here](/accounts/logout/)",
        "![dot](data:image/png;base64,AAAA)",
    ],
)
def test_text_stays_text_with_every_character_shown(text):
    shown = page(text)
    assert shown.get_text() == text
    assert [tag.name for tag in shown.find_all()] == ["p"]


def test_a_table_row_with_too_many_cells_loses_none():
    shown = page(
        "|a|b|\n|-|-|\n| `x || y` | or |\n|1|2|3|\n\n```\n|-|\n|1|2|\n[a]: b\n```\n[used]\n\n[used]: http://a.b"
    )
    assert [cell.text for cell in shown.select("td")] == ["x || y", "or", "1", "2|3"]
    assert shown.pre.text == "|-|\n|1|2|\n[a]: b\n"
    assert shown.a.text == "used"


def test_an_image_is_a_link_that_names_its_host():
    shown = page("![chart](https://evil.example/a.png?q=1) [![b](http://i.example/b)](https://c.example)")
    assert [(a["href"], a.text) for a in shown.select("a")] == [
        ("https://evil.example/a.png?q=1", "chart (image at evil.example)"),
        ("https://c.example", "b (image at i.example)"),
    ]
    assert not shown.select("img")
    assert shown.a["rel"] == ["noopener", "noreferrer"]


def test_code_is_highlighted_and_can_be_copied():
    shown = page('```python\nif a < b: print("&")\n```\n\n```"><b>\nplain\n```')
    assert [code.text for code in shown.select("pre code")] == ['if a < b: print("&")\n', "plain\n"]
    assert shown.select_one("pre .k").text == "if"
    assert len(shown.select("button[data-copy]")) == 2
    assert not shown.select("b")


FRAGMENTS = [
    "<",
    ">",
    "[a](",
    "![",
    "]",
    ")",
    "javascript:x",
    "http://a.b",
    '"',
    "`",
    "```",
    "\n",
    "\n\n",
    "- ",
]
FRAGMENTS += ["|", "|-|", "<p>", "</pre>", "&", "*", "~", "# ", "    ", "a", " onx=", "---", "[x] ", "👋"]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=25))
def test_every_part_is_one_safe_element_and_edits_rebuild_it(fragments):
    growing, shown, client = GrowingMarkdown(), [], []
    for fragment in [*fragments, None]:
        growing.add(fragment or "")
        parts = growing.render() if fragment else markdown.render("".join(fragments))
        for edit in edits.between(shown, parts):
            apply(client, edit)
        assert client == parts
        shown = parts
    for part in map(soup, shown):
        assert len(part.contents) == 1
        assert not part.select("img, script, [onx], a[href]:not([href^=http])")


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_streamed_text_ends_as_the_whole_would(size):
    growing = GrowingMarkdown()
    for piece in pieces(SAMPLE, size):
        growing.add(piece)
        parts = growing.render()
    assert parts == markdown.render(SAMPLE)


def test_a_code_block_in_pieces_offers_copy_only_once_it_is_whole():
    growing = GrowingMarkdown()
    growing.add("```\n" + "A line of code\n" * 300)
    assert soup(growing.render()[0]).select_one("[data-copy]").has_attr("hidden")
    growing.add("```\n")
    assert not soup(growing.render()[0]).select_one("[data-copy]").has_attr("hidden")


@pytest.mark.slow
@pytest.mark.parametrize("kind", LONG)
def test_ten_times_the_text_is_about_ten_times_the_parsing(kind, monkeypatch):
    parse, parsed = markdown.parse, []
    monkeypatch.setattr(markdown, "parse", lambda text: parsed.append(len(text)) or parse(text))

    def work_per_character(lines):
        parsed.clear()
        growing, text = GrowingMarkdown(), LONG[kind](lines)
        for piece in pieces(text, 250):
            growing.add(piece)
            parts = growing.render()
        numbers = [word for word in soup("".join(parts)).get_text(" ").split() if word.isdigit()]
        assert numbers == [str(number) for number in range(lines)]
        return sum(parsed) / len(text)

    assert work_per_character(10_000) < 1.2 * work_per_character(1_000)
