import pytest

from tests.support.replies import call, reply


@pytest.fixture
def asked(api, finance, tab):
    """A tab whose call `a` waits for Finance."""
    api.will(reply("zzprivate", call("refund", "a", amount=900)))
    return tab.send("Refund the pump").until("waiting")
