"""A replay asks as the chat did: in its workspace, and without the turns that Claude had declined."""

import pytest

from tests.support.replies import DECLINED


@pytest.mark.slow
def test_the_turn_after_a_refusal_is_replayed_without_it(api, tab, replay, monkeypatch):
    tab.ask(DECLINED).ask("What is 2+2?")
    asked = api.messages
    api.workspace_id = "wrkspc_01Ours"
    monkeypatch.setenv("ANTHROPIC_WORKSPACE_ID", api.workspace_id)
    assert replay(tab.id).status == 0
    assert (len(api.raw), api.messages) == (4, asked)
