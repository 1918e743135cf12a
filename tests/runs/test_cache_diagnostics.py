import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from chatapp.models import Conversation, ModelCall
from chatapp.render.requests import cache_miss
from tests.support.replies import Refusal, call, error_event, reply
from tests.support.tab import soup


def compared_with(api):
    return [body.get("diagnostics", {}).get("previous_message_id", "not asked") for body in api.requests]


def test_each_request_names_the_last_whole_response(api, tab, owner):
    api.will(reply(call("echo", "a", value=1)), Refusal(529), reply("Half", error_event(), ends=False))
    tab.ask().ask()
    first, _broken, second, _third = api.diagnosed
    assert compared_with(api) == [None, first, first, first, second]
    page = soup(owner.get(f"/model-calls/{ModelCall.objects.latest('pk').pk}/").text)
    assert not page.select("[data-cache-miss], [data-change=changed]")


def test_a_miss_is_said_in_words_also_after_export_and_import(api, tab, owner):
    tab.ask().ask(tools_off=["echo"])
    data = owner.get(f"/c/{tab.id}/export/tooltrail/").content
    owner.post("/import/", {"file": SimpleUploadedFile("chat.json", data)})
    for conversation in Conversation.objects.get(pk=tab.id), Conversation.objects.exclude(pk=tab.id).get():
        _, missed = calls = conversation.model_calls.order_by("pk")
        tokens = missed.details["diagnostics"]["cache_miss_reason"]["cache_missed_input_tokens"]
        words = f"Cache miss: the tools changed (about {tokens:,} tokens missed)"
        assert (
            soup(owner.get(f"/model-calls/{missed.pk}/").text).select_one("[data-cache-miss]").text == words
        )
        assert owner.get(f"/c/{conversation.pk}/inspect/").text.count(words) == 1
        assert [owner.get(f"/model-calls/{each.pk}/request.json").content for each in calls] == api.raw


def test_the_id_of_a_compatible_server_is_not_sent_back(api, tab):
    start, *rest = reply("Hi.")
    api.will([{**start, "message": {**start["message"], "id": "gen-1787815743"}}, *rest])
    tab.ask().ask()
    assert compared_with(api) == [None, None]


def test_a_server_that_refuses_the_field_needs_the_setting_off(api, tab, settings):
    api.will(Refusal(400, message="diagnostics: Extra inputs are not permitted"))
    tab.ask().shows("refused the set-up")
    settings.TOOLTRAIL_CACHE_DIAGNOSTICS = False
    tab.click("Retry").shows("OK.")
    assert compared_with(api) == [None, "not asked"]


@pytest.mark.parametrize(
    ("reason", "words"),
    [
        (
            {"type": "system_changed", "cache_missed_input_tokens": 41850},
            "Cache miss: the system prompt changed (about 41,850 tokens missed)",
        ),
        ({"type": "unavailable"}, "No cache diagnosis: the API couldn't make one"),
        ({"type": "speed_changed", "cache_missed_input_tokens": "many"}, "Cache miss: speed_changed"),
        (None, ""),  # The API's comparison hadn't finished.
        ({"type": []}, ""),
    ],
)
def test_reasons_in_words(reason, words):
    assert cache_miss({"diagnostics": {"cache_miss_reason": reason}}) == words
