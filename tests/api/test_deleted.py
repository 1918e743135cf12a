import pytest

from chatapp.conversations import deletion
from chatapp.models import Conversation
from tests.support.replies import call, reply


@pytest.mark.parametrize("delete", [lambda id_: deletion.delete([id_]), deletion.hide])
def test_a_request_repeated_after_the_chat_was_deleted_is_gone(api, bot, delete):
    api.will(reply(call("pay", "a")))
    assert bot.ask(number=1)["state"] == "waiting"
    delete(bot.id)
    message = {"id": "m", "role": "user", "content": "Hello"}
    stream = {"threadId": str(bot.id), "runId": "r", "messages": [message]}
    answers = [
        bot.say(number=1),
        bot.say(number=2),
        bot.post(f"{bot.url}/api/ag-ui", json=stream),
        bot.post("files", params={"name": "a.txt"}, content=b"text"),
    ]
    assert [each.status_code for each in answers] == [410] * 4
    assert (Conversation.objects.count(), len(api.requests), bot.read().status_code) == (0, 1, 404)
