import json

import pytest

from chatapp.render.transcript import previews


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ('{"city":"Huế","days":3}', "city: Huế, days: 3"),
        ('{\n  "a": [1, 2],\n  "b": {"c": null}\n}\n', "a: [1, 2], b: {c: null}"),
        (json.dumps({"sql": 'select "a",b\nfrom t', "empty": ""}), 'sql: select "a",b from t, empty: ""'),
        (json.dumps({"path": "C:\\new", "name": "Đà Lạt"}), "path: C:\\new, name: Đà Lạt"),
        ('{"cut": "in the midd', "cut: in the midd"),
        ('{"half": "\\ud83d"}', "half: \\ud83d"),
        ('\n\n"Quoted," she said:\nat 10:30', '"Quoted," she said: at 10:30'),
        ("[INFO] at 10:30,done", "[INFO] at 10:30,done"),
        (json.dumps({"s": "Hi 👋"}), "s: Hi 👋"),
        ('{"a":1}\n{"a":2}\n', "{a: 1} {a: 2}"),
        ("", ""),
    ],
)
def test_a_value_in_one_line(text, line):
    assert previews.line(text) == line


def test_a_long_value_is_marked_as_cut():
    line = previews.line(json.dumps({"rows": list(range(10_000))}))
    assert (line[:14], line[-1]) == ("rows: [0, 1, 2", "…")
    assert len(line) <= previews.LENGTH + 1


def test_the_last_line_of_thinking_keeps_its_end():
    assert previews.last_line("First.\n\nI'll check both.\n") == "I'll check both."
    long = previews.last_line("word " * 500 + "Now the lookup.")
    assert long.startswith("…word ")
    assert long.endswith("Now the lookup.")
