import json
import socket
import uuid

import pytest
from django.test import RequestFactory
from websockets.exceptions import InvalidStatus

from chatapp.live import consumer, feed
from chatapp.live import tab as tab_module
from chatapp.models import Conversation, Message
from tests.support import fetch
from tests.support.replies import Gate, call, pieces, raw_call, reply, text
from tests.support.tab import eventually, open_socket, soup


def send_frame(words="Hello"):
    return json.dumps({"type": "send", "id": str(uuid.uuid4()), "text": words})


def test_a_client_that_only_sends_and_reads_gets_the_whole_reply(api, server, owner):
    api.will(reply("First.", call("echo", value=1)), reply(text("Sec", 0.1, "ond.")))
    with open_socket(server.url, owner.session.session_key, uuid.uuid4()) as client:
        client.send(sent := send_frame())
        done = next(frame for frame in map(json.loads, client) if frame["type"] == "done")
    assert done.pop("answers") == [json.loads(sent)["id"]]
    assert done == {"type": "done", "state": "done", "reason": "", "text": "First.\n\nSecond."}


def test_a_repeated_id_is_ignored(api, tab):
    id_ = str(uuid.uuid4())
    assert [tab.act("send", id=id_, text="Hello")["type"] for _ in range(3)] == ["ack"] * 3
    assert tab.shows("OK.").until("idle").text == "HelloOK."


@pytest.mark.parametrize(
    "origin", ["", "null", "http://evil.example", "http://127.0.0.1:1", "https://{host}"]
)
def test_another_origin_is_refused(server, owner, origin):
    with pytest.raises(InvalidStatus, match="403"):
        open_socket(
            server.url, owner.session.session_key, uuid.uuid4(), origin=origin.format(host=server.url[7:])
        )


def test_only_the_public_address_and_loopback_are_our_origin(settings):
    settings.TOOLTRAIL_URL = "https://chat.example"
    settings.ALLOWED_HOSTS = ["chat.example"]
    assert is_ours("https://chat.example", "chat.example")
    assert not is_ours("http://chat.example", "chat.example")
    assert not is_ours("http://rebound.example", "rebound.example")


def test_behind_a_silent_proxy_a_trusted_pattern_admits_only_our_own_host(settings):
    settings.ALLOWED_HOSTS, settings.CSRF_TRUSTED_ORIGINS = [".apps.example"], ["https://*.apps.example"]
    assert is_ours("https://desk.apps.example", "desk.apps.example")
    assert not is_ours("https://other.apps.example", "desk.apps.example")


def is_ours(origin, host):
    return consumer.is_from_our_origin(RequestFactory(headers={"Origin": origin, "Host": host}).get("/"))


def test_only_the_signed_in_owner_may_connect(server, tab, boss):
    tab.ask()
    for session in "unknown-session", boss.session.session_key:
        with pytest.raises(InvalidStatus, match="403"):
            open_socket(server.url, session, tab.id)


def test_connecting_before_a_conversation_exists_reveals_nothing(tab, open_tab, boss):
    early = open_tab(tab.id, boss)
    tab.ask("Secret")
    assert eventually(lambda: early.socket.close_code) == tab_module.GONE
    assert "Secret" not in str(early.frames)


@pytest.mark.parametrize("ending", ["logout", "deactivation", "password"])
def test_a_socket_ends_with_its_login(tab, owner, ending):
    if ending == "logout":
        owner.post("/accounts/logout/")
    else:
        owner.user.is_active = ending != "deactivation"
        if ending == "password":
            owner.user.set_password("another")
        owner.user.save()
    tab.socket.send(send_frame())
    assert eventually(lambda: tab.socket.close_code) == tab_module.SIGNED_OUT
    assert not Message.objects.exists()


def test_malformed_frames_get_an_error_and_harm_nothing(tab):
    frames = [
        "",
        "{",
        "[]",
        "null",
        b"\xff",
        "[" * 100_000,
        '{"type": "\\ud83d"}',
        '{"type": "send", "text": "x"}',
    ]
    frames += [send_frame(3), send_frame(" \n"), '{"type": "approve", "call": 1e30}', '{"type": "stop"}']
    for frame in frames:
        tab.socket.send(frame)
    eventually(lambda: sum(frame["type"] == "error" for frame in tab.frames) == len(frames))
    assert not Conversation.objects.exists()
    assert tab.ask("a\0<b>\ud83d").text == "a\ufffd<b>\ufffdOK."


def test_the_longest_message_goes_through_and_one_more_character_is_refused(api, tab):
    assert "TOOLTRAIL_MAX_MESSAGE_CHARS" in tab.act("send", text="👋" * 200_001)["message"]
    assert tab.ask("👋" * 200_000).text == "👋" * 200_000 + "OK."


def test_sends_are_limited_for_each_user(open_tab, tab, limit, boss):
    limit(max_sends_per_minute=2)
    tab.ask().ask()
    assert "TOOLTRAIL_MAX_SENDS_PER_MINUTE" in open_tab().act("send", text="Third")["message"]
    open_tab(client=boss).ask()


def test_runs_at_once_are_limited_but_waiting_ones_dont_count(api, open_tab, limit):
    limit(max_runs=1)
    api.will(reply(call("pay")), [Gate()])
    open_tab().send().until("waiting")
    open_tab().send()
    assert "TOOLTRAIL_MAX_RUNS" in open_tab().act("send", text="Third")["message"]


@pytest.mark.slow
def test_a_reload_joins_mid_word_with_nothing_missing_or_doubled(api, tab, open_tab, owner):
    gate, count = Gate(), " ".join(map(str, range(1, 201)))
    middle = count.index("100") + 2
    api.will(reply(text(*pieces(count[:middle], 3), gate, *pieces(count[middle:], 3))))
    tab.send("Count").shows("99 10").close()
    reloaded = open_tab(tab.id)
    assert reloaded.page.select_one("p").text == count[:middle]
    eventually(lambda: "99 10" in soup(owner.get(f"/c/{tab.id}/").text).get_text())  # From a checkpoint.
    gate.open()
    assert reloaded.until("idle").text == f"Count{count}"
    tab.connect()
    assert tab.shown == reloaded.shown


def test_deltas_are_batched_and_only_the_tail_is_sent(api, tab):
    answer = "".join(
        f"Paragraph {number} has **some** words, and then a few more.\n\n" for number in range(2000)
    )
    steps = [
        step for n, piece in enumerate(pieces(answer)) for step in ([piece] if n % 200 else [piece, 0.02])
    ]
    api.will(reply(text(*steps)))
    assert len(tab.ask().page.select("strong")) == 2000
    assert len(tab.frames) < len(steps) / 20
    assert tab.bytes < 2.5 * len(answer)


def test_input_appears_while_claude_writes_it(api, tab):
    written = json.dumps({"value": "x" * 100_000})
    api.will(reply(raw_call("echo", written[:14], first := Gate(), *pieces(written[14:]), id="a")))
    tab.send().has_calls(a="streaming").shows('{"value": "xxx')
    first.open()
    tab.until("idle").shows("100,012 characters in all")
    assert tab.bytes < 100_000


def test_a_socket_gets_heartbeats_while_the_model_only_pings(api, open_tab, monkeypatch):
    monkeypatch.setattr(tab_module, "HEARTBEAT_SECONDS", 0.3)
    api.will([{"type": "ping"}, 0.05] * 600)
    tab = open_tab().send()
    eventually(lambda: tab.frames[-2:] == [{"type": "heartbeat"}] * 2)


def test_a_change_that_no_event_announced_is_noticed(tab):
    tab.ask()
    Conversation.objects.update(title="Changed elsewhere", revision=tab.revision + 1)
    eventually(lambda: tab.frames[-1].get("title") == "Changed elsewhere")


@pytest.mark.slow
def test_a_stalled_reader_costs_bounded_memory_and_delays_nobody(api, server, tab, owner):
    raw = socket.socket()
    raw.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    raw.connect(("127.0.0.1", int(server.url.rpartition(":")[2])))
    with open_socket(server.url, owner.session.session_key, tab.id, sock=raw, max_queue=1):
        for _ in range(12):
            tab.ask("&" * 200_000)  # A megabyte each, once escaped.
        assert 0 < server.most_bytes_buffered < 2**20
        raw.shutdown(socket.SHUT_RDWR)


@pytest.mark.slow
def test_fifty_chats_stream_at_once_with_reloads(api, process):
    process.environment["TOOLTRAIL_MAX_RUNS"] = "50"
    process.start().create_admin()
    count, gate = [f"{number} " for number in range(40)], Gate()
    answer = text(gate, *(step for number in count for step in (number, 0.05)))
    api.default = lambda body: reply(answer) if len(body["messages"]) > 1 else reply(call("whoami"))
    tabs = [process.tab() for _ in range(50)]
    for tab in tabs:
        tab.socket.send(send_frame())
    eventually(lambda: len(api.raw) == 100, 60)
    gate.open()
    for tab in tabs:
        tab.close()
        assert fetch.get(f"{process.url}/c/{tab.id}/", cookies={"sessionid": process.session}).is_success
        tab.connect()
    assert {tab.until("idle").page.select("p")[-1].text for tab in tabs} == {"".join(count).strip()}
    assert "ERROR" not in process.log.read_text()


def test_the_end_of_a_run_is_sent_without_waiting_for_more(tab, monkeypatch):
    monkeypatch.setattr(feed, "GATHER_SECONDS", 600)
    tab.act("send", text="Hello")
    assert tab.shows("OK.").until("idle").revision > 1
