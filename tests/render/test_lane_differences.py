import json

import pytest

from chatapp.models import ToolCall
from chatapp.present.lanes import differences


def of(*inputs):
    texts = [each if isinstance(each, str) else json.dumps(each) for each in inputs]
    return differences([ToolCall(name="find", input=text) for text in texts])


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ([{"unit": "C", "city": "Huế"}, {"city": "Hà Nội", "unit": "C"}], ["Huế", "Hà Nội"]),
        (
            [{"path": "/srv/reports/2026/march.csv"}, {"path": "/srv/reports/2026/may.csv"}],
            ["…march.csv", "…may.csv"],
        ),
        ([{"a": {"b": [1, 2]}, "c": None}, {"a": {"b": [1, 3]}, "c": True}], ["2, null", "3, true"]),
        ([{"q": "tea"}, {"q": "tea", "page": 2}], ["", "2"]),
        ([{"q": "a\n  b"}, '{"q": "unfinished', ""], ["a b", "", ""]),
        ([{"q": "same"}, {"q": "same"}], ["", ""]),
        ([{"q": "alone"}], [""]),
    ],
)
def test_only_what_differs_is_said(inputs, words):
    assert of(*inputs) == words


def test_calls_of_different_tools_are_told_apart_by_their_names():
    assert differences([ToolCall(name=name, input=f'{{"q": "{name}"}}') for name in "ab"]) == ["", ""]
