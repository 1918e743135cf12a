import re

import pytest

from chatapp import conf
from chatapp.folders import ROOT
from tests.support.replies import call, reply
from tools.python.loading import load_tools

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = [
    code for page in PAGES for code in re.findall(r"```python\n(from .*?)```", page.read_text(), re.S)
]


@pytest.mark.parametrize("code", EXAMPLES, ids=range(len(EXAMPLES)))
def test_each_example_defines_a_tool(code, tmp_path):
    (tmp_path / "example.py").write_text(code)
    assert list(load_tools(["example.py"], tmp_path)) == re.findall(r"@tool.*\n(?:async )?def (\w+)", code)


def test_each_limit_is_stated_with_its_default():
    page = (ROOT / "docs/settings.md").read_text()
    limits = {name: field.default for name, field in conf.FIELDS.items() if field.annotation is int}
    assert len(limits) == 16
    for name, default in limits.items():
        assert f"| `{name}` | {default:,} |" in page


def anchors(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.S)
    headings = re.findall(r"^#+ (.*)", prose, re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CHANGELOG.md", ROOT / "examples/README.md"], ids=lambda page: page.name
)
def test_links_and_paths_lead_somewhere(page):
    text = page.read_text()
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            assert anchor in anchors(target), path
    paths = re.findall(r"`((?:chatapp|tests|static|deploy)/[\w/.]+)`", text)
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"(docs/{page.name})" not in readme] == []


def test_the_tutorials_tools_count_at_once_and_save_only_when_approved(process, api):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.S)
    (process.home / "my_tools.py").write_text("\n\n".join(blocks))
    process.environment["TOOLTRAIL_TOOLS"] = str(process.home / "my_tools.py")
    notes = process.home / "notes.txt"
    count = call("count_words", "count", text="the quick brown fox")
    api.will(reply(count), reply(call("save_note", "save", text="4")))

    tab = process.start().create_admin().tab().send().until("waiting")
    assert api.results["count"]["content"] == "4"
    assert not notes.exists()
    tab.click("Approve").until("idle")
    assert notes.read_text() == "4\n"

    api.will(reply(call("save_note", "refused", text="5")))
    tab.send().until("waiting").click("Deny").until("idle")
    assert api.results["refused"]["is_error"]
    assert notes.read_text() == "4\n"
