import io
import json
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.utils import timezone

from chatapp.conversations import deletion
from chatapp.exchange import importing, storing
from chatapp.models import Conversation, Message, SearchEntry, ToolCall


def log(turns, title="zebra"):
    messages = [{"role": "user", "content": title}]
    for number in range(turns):
        use = {"type": "tool_use", "id": f"call{number}", "name": "echo", "input": {}}
        result = {"type": "tool_result", "tool_use_id": use["id"], "content": "zebra " * 500}
        messages += [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    return json.dumps({"messages": messages}).encode()


TWO = log(60) + b"\n" + log(1, "zebra foal")


def post(client, data, **headers):
    return client.post("/import/", {"file": SimpleUploadedFile("log.json", data)}, headers=headers)


def test_nothing_of_an_import_shows_before_all_of_it_does(boss, monkeypatch):
    def shown():
        pages = [
            "/conversations/",
            "/search/?q=zebra",
            "/admin/chatapp/conversation/",
            "/admin/chatapp/toolcall/",
        ]
        pages += [f"/c/{pk}/" for pk in Conversation.with_hidden.values_list("pk", flat=True)]
        pages += [f"/calls/{ToolCall.objects.first().pk}/result/"]
        return [boss.get(page).text.count("zebra") > (2 if "search" in page else 0) for page in pages]

    def look_and_show(*arguments):
        assert not connection.in_atomic_block
        assert not any(shown())
        show(*arguments)

    show = storing._show
    monkeypatch.setattr(storing, "_show", look_and_show)
    long, _short = importing.import_file(io.BytesIO(TWO), boss.user)
    assert all(shown())
    assert [message.depth for message in long.conversation.branch().messages()] == list(range(121))


def test_an_import_that_fails_late_leaves_nothing(owner, monkeypatch):
    monkeypatch.setattr(storing, "_show", lambda *arguments: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        importing.import_file(io.BytesIO(TWO), owner.user)
    assert (Conversation.with_hidden.count(), Message.objects.count()) == (0, 0)


def test_what_a_killed_import_left_is_swept_once_it_cannot_be_under_way(owner, monkeypatch):
    monkeypatch.setattr(storing, "_show", lambda *arguments: None)  # As a kill at the last moment leaves it.
    importing.import_file(io.BytesIO(TWO), owner.user)
    deletion.sweep()
    assert (Conversation.objects.count(), Conversation.with_hidden.count()) == (0, 2)
    later = timezone.now() + storing.LONGEST + timedelta(seconds=1)
    monkeypatch.setattr(timezone, "now", lambda: later)
    deletion.sweep()
    assert (Conversation.with_hidden.count(), SearchEntry.objects.count()) == (0, 0)


@pytest.mark.slow
def test_a_large_upload_is_read_by_another_process_which_reports_in_the_users_language(owner, monkeypatch):
    monkeypatch.delattr(importing, "import_file")
    data = log(70)
    assert len(data) > importing.LARGEST_IN_PROCESS
    assert post(owner, data).url == owner.user.tooltrail_conversations.get().get_absolute_url()
    assert ToolCall.objects.count() == 70
    refused = post(owner, data + b"\n{", accept_language="vi")
    assert (refused.status_code, "dòng 2" in refused.text, Conversation.with_hidden.count()) == (400, True, 1)
