import re

import pytest

from tools.definition import DefinitionError
from tools.python.loading import BUILTIN, load_tools

SOURCE = 'from tools import tool\n\n@tool\ndef {}():\n    """Chào."""\n'


def test_each_built_in_tool_is_described_in_three_or_four_sentences(tmp_path):
    tools = load_tools(BUILTIN, tmp_path)
    assert list(tools) == [
        "get_current_datetime",
        "calculator",
        "get_weather",
        "ask_user",
        "read_attachment",
        "read_result",
        "delegate",
    ]
    for tool in tools.values():
        assert len(re.findall(r"\.(?:\s|$)", tool.definition["description"])) in (3, 4)


def test_tools_load_from_files_and_modules(tmp_path):
    (tmp_path / "tools.py").write_text(SOURCE.format("one"), encoding="utf-8-sig", newline="\r\n")
    (tmp_path / "more_tools.py").write_text(SOURCE.format("two"))
    assert list(load_tools(["tools.py", "more_tools", "tools.py"], tmp_path)) == ["one", "two"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "mine.py: there is no file at"),
        ("x = 1", "mine.py has no function marked with @tool"),
        ("\nimport nowhere", r"No module named 'nowhere' \(.*mine.py, line 2\)"),
        ("def (", r"SyntaxError.*line 1"),
        (SOURCE.format("one") * 2, '"one" can.t be offered: it is defined twice'),
        (SOURCE.format("chào"), 'mine.py: Tool "chào": its name'),
    ],
)
def test_a_bad_source_is_named(tmp_path, text, message):
    if text is not None:
        (tmp_path / "mine.py").write_text(text)
    with pytest.raises(DefinitionError, match=message):
        load_tools([*BUILTIN, "mine.py"], tmp_path)
