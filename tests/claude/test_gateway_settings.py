import runpy

import pytest
from django.core.exceptions import ImproperlyConfigured

from chatapp import settings

NAMES = ["TOOLTRAIL_TOOL_SEARCH", "TOOLTRAIL_CACHE_DIAGNOSTICS"]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("base_url", "given", "is_on"),
    [
        ("", "", True),
        ("", "off", False),
        ("http://127.0.0.1:1", "", False),
        ("http://127.0.0.1:1", "ON", True),
    ],
)
def test_what_a_gateway_may_refuse_is_off_behind_one_unless_turned_on(
    monkeypatch, name, base_url, given, is_on
):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", base_url)
    monkeypatch.setenv(name, given)
    assert runpy.run_path(settings.__file__)[name] is is_on


@pytest.mark.parametrize("name", NAMES)
def test_another_value_is_refused(monkeypatch, name):
    monkeypatch.setenv(name, "auto")
    with pytest.raises(ImproperlyConfigured, match=name):
        runpy.run_path(settings.__file__)
