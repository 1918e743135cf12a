"""Tokens, limits and bad input."""

import json
import re
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
from django.contrib.auth.models import User
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from chatapp.folders import ROOT
from chatapp.models import Allowance, ApiToken, Assistant, Conversation, Message
from tests.support import fetch
from tests.support.replies import Gate, call, reply, thinking
from tests.support.servers import missing
from tests.support.tab import soup


def test_the_command_and_the_docs_curl_with_no_key(process):
    if not shutil.which("curl"):
        missing("curl isn't installed.")
    process.environment["ANTHROPIC_API_KEY"] = ""
    process.start().create_admin()
    assert 'no user named "nobody"' in process.run("token", "nobody").stderr
    token = process.run("token", "Admin").stdout.split()[-1]
    command = re.match(r"# API\n\n```sh\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.S)[1]
    command = command.replace("http://127.0.0.1:8000", process.url)
    environment = {**process.environment, "TOKEN": token}
    answer = json.loads(subprocess.check_output(["sh", "-c", command], env=environment, timeout=60))
    assert (answer["state"], answer["scripted"]) == ("done", True)
    assert not any(token.encode() in file.read_bytes() for file in process.home.rglob("*") if file.is_file())


def test_a_token_is_shown_once_and_revoked_by_its_user_or_an_admin(owner, boss):
    token = soup(owner.post("/account/tokens/", {"name": "<Bot>"}).text).pre.text
    assert owner.post("/account/tokens/", {"name": "<Bot>"}).status_code == 302  # A reload.
    row = ApiToken.objects.get()
    assert ApiToken.find(token) == row
    for page in owner.get("/account/"), boss.get(f"/admin/auth/user/{owner.user.pk}/change/"):
        assert ("&lt;Bot&gt;" in page.text, token in page.text, row.hash in page.text) == (True, False, False)
    assert soup(page.text).select_one("[name=tooltrail_api_tokens-0-DELETE]")
    boss.post("/account/tokens/", {"revoke": row.pk})
    assert ApiToken.find(token)
    owner.post("/account/tokens/", {"revoke": row.pk})
    assert not ApiToken.find(token)


def test_every_operation_needs_the_owners_token(api, bot, owner, sign_in):
    api.will(reply(call("pay", "a")))
    bot.ask("zzsecret", number=1)
    other = {
        "Authorization": f"Bearer {ApiToken.issue(sign_in('other', is_superuser=True, is_staff=True).user)}"
    }
    message = {"id": f"{1:032}", "text": "Hello"}
    bodies = {"messages": message, "decision": {"approve": True}, "{id}": {"approve": True}}
    bodies["ag-ui"] = {"threadId": str(bot.id), "runId": "1", "messages": []}
    cookie, before = {"Cookie": f"sessionid={owner.session.session_key}"}, list(Conversation.objects.values())
    for path, methods in fetch.get(f"{bot.url}/api/openapi.json").json()["paths"].items():
        url = bot.url + path.format(conversation=bot.id, call="a", number=0, id=1) + "?name=a"
        (method,), body = methods, bodies.get(path.split("/")[-1], {})
        for headers in {}, cookie, {"Authorization": "Bearer wrong"}:
            refusal = fetch.request(method, url, json=body, headers=headers)
            assert (refusal.status_code, refusal.headers["WWW-Authenticate"]) == (401, "Bearer"), path
        theirs = fetch.request(method, url, json=body, headers=other)
        is_a_list = path in ("/api/conversations", "/api/assistants", "/api/approvals")
        assert theirs.status_code == (200 if is_a_list else 404), path
        assert "zzsecret" not in theirs.text
    assert list(Conversation.objects.values()) == before


@pytest.mark.parametrize(
    ("end", "status"),
    [
        (lambda: ApiToken.objects.all().delete(), 401),
        (lambda: User.objects.update(is_active=False), 401),
        (lambda: Conversation.objects.update(erase_at="2100-01-01T00:00Z"), 404),
    ],
    ids=["revoked", "deactivated", "deleted"],
)
def test_a_wait_ends_with_the_right_to_it(api, bot, meanwhile, end, status):
    api.will(reply(gate := Gate()))
    asked = meanwhile(bot.say)
    gate.wait_until_reached()
    end()
    assert asked.result().status_code == bot.read().status_code == status


def test_a_hidden_trace_stays_hidden(api, bot):
    Assistant.objects.create(name="Quiet", is_default=True, shows_details=False)
    api.will(reply(thinking("zzsecret"), call("echo", "a", value="zzsecret"), call("pay", "b", to="Ann")))
    waiting = bot.say()
    assert [each["input"] for each in waiting.json()["calls"]] == [None, {"to": "Ann"}]
    done = bot.decide("b", approve=True)
    assert [(each["state"], each["result"]) for each in done.json()["calls"]] == [("success", None)] * 2
    assert "zzsecret" not in waiting.text + done.text + bot.read().text


def test_bad_input_names_its_field(bot, limit):
    limit(max_message_chars=10)
    wrong = [("id", "1"), ("text", 5), ("text", " "), ("text", "x" * 11), ("tool_off", []), ("model", "gpt")]
    wrong += [("assistant", 9), ("assistant", "Nobody"), ("assistant", []), ("attachments", ["x"])]
    for field, value in [*wrong, ("time_zone", "Paris"), ("demo", "no")]:
        refusal = bot.say(**{field: value})
        assert (refusal.status_code, refusal.json()["field"]) == (422, field)
    for body in b"{", b"[]", b"\xff", b"[" * 100_000, b"":
        assert bot.post("messages", content=body).json()["field"] in ("body", "id")
    assert bot.decide("a").json()["error"].endswith("give either approve or answer")
    refusals = [bot.get("messages"), bot.get("nothing"), bot.post("messages", content=b" " * 3_000_000)]
    assert [(each.status_code, "error" in each.json()) for each in refusals] == [
        (n, True) for n in (405, 404, 413)
    ]
    assert not Message.objects.exists()


def test_limits_apply(api, bot, owner, limit):
    limit(max_sends_per_minute=1, max_attachment_bytes=5)
    Allowance.objects.create(user=owner.user, tokens=0)
    assert bot.ask(number=1)["reason"] == "spending_limit"
    assert (bot.say().status_code, bot.say(number=1).status_code, api.requests) == (429, 200, [])
    assert bot.post("files?name=a", content=b"123456").status_code == 413


def test_the_socket_takes_a_token_and_says_what_waits(api, bot):
    def next_of(kind):
        return next(each for each in map(json.loads, socket) if each["type"] == kind)

    api.will(reply(call("pay", "a"), call("ask_user", "q", question="Which?")))
    url, id_ = f"{bot.url.replace('http', 'ws')}/ws/c/{bot.id}/", str(uuid.uuid4())
    with connect(url, additional_headers={"Authorization": f"Bearer {bot.token}"}) as socket:
        socket.send(json.dumps({"type": "send", "id": id_, "text": "Pay"}))
        waiting = next_of("waiting")
        assert (waiting["answers"], [each["id"] for each in waiting["calls"]]) == ([id_], ["a", "q"])
        socket.send(json.dumps({"type": "approve", "call": waiting["calls"][0]["call"]}))
        (question,) = next_of("waiting")["calls"]
        socket.send(
            json.dumps({"type": "send", "id": (queued := str(uuid.uuid4())), "text": "More", "decides": []})
        )
        socket.send(json.dumps({"type": "stop"}))
        done = next_of("done")
        assert (question["asks"]["text"], done["answers"], done["returned"]) == ("Which?", [id_], [queued])
        ApiToken.objects.all().delete()
        with pytest.raises(ConnectionClosed, match="4401"):
            list(socket)


@pytest.mark.slow
def test_schemathesis_finds_nothing(bot, limit, tmp_path):
    """A schema can't say which tickets or assistants exist, so refusing what fits it is no fault."""
    limit(max_sends_per_minute=10_000, max_runs=100)
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{bot.url}/api/openapi.json"]
    command += ["-H", f"Authorization: Bearer {bot.token}", "--exclude-checks", "positive_data_acceptance"]
    command += ["--seed", "1", "--max-examples", "5", "--phases", "fuzzing", "--no-shrink"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert ran.returncode == 0, ran.stdout
