import pytest


@pytest.fixture(autouse=True)
def source_tools(add_tools):
    add_tools("tests.support.source_tools")
