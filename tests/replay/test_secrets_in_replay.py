from chatapp.toolbox import credentials
from tests.support.replies import call, reply


def test_a_call_gets_its_owners_secret_or_is_skipped(api, tab, owner, replay, change_tool):
    api.will(reply(call("echo", value=1)))
    tab.ask()
    change_tool("echo", secrets=("KEY",), function=lambda _, context: f"With {context.secret('KEY')}")
    assert "It needs its user's secret." in replay(tab.id, "--tools-only").text
    credentials.keep_secret(owner.user, "KEY", "zzsecret")
    assert "With [masked]" in replay(tab.id, "--tools-only").text
