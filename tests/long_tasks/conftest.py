import pytest


@pytest.fixture
def small(api):
    """A window of 12,000 tokens. It must be set up before the server, which asks for the models once."""
    api.have_window(12_000)
    return api
