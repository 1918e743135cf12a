"""Anything, in any order. After each step the guarantees in docs/guarantees.md must hold."""

import contextlib
import itertools
import random
from collections import Counter
from functools import partial
from types import SimpleNamespace

import pytest
from django.db import OperationalError, connection

from chatapp import waits
from chatapp.claude import capabilities
from chatapp.conversations import approvers
from chatapp.db import thread_pools
from chatapp.db.transactions import snapshot
from chatapp.models import CatalogTool, Conversation, Decision, McpServer, Message, Run, Secret, ToolCall
from chatapp.render import transcript
from chatapp.render.viewer import owner_of
from chatapp.runs import background, lease, model_step, planning, sub_agents
from chatapp.toolbox import system_prompt
from chatapp.toolbox.options import Options
from tests.support import inbox, rules
from tests.support.files import imported
from tests.support.long_tasks import asks_for_a_summary
from tests.support.mcp_accounts import Service
from tests.support.mcp_setup import sign_in_at, state_of
from tests.support.replies import DROP, Gate, Refusal, call, error_event, raw_call, reply, text, thinking
from tests.support.tab import eventually
from tests.support.waits import kind_awaited

pytestmark = pytest.mark.slow

NAMES = [
    *("read", "read", "write", "fetch", "pay", "pay", "fail", "missing", "build", "build", "crawl", "wait"),
    *("ask_user", "ask_user", "ask_user", "build", "crm_read", "crm_read", "crm_pay", "crm_build"),
    *("shop__whoami", "shop__paint", "old__book", "refund", "refund", "transfer"),
    *["delegate"] * 4,
]
OF_SUB_AGENTS = [
    "read",
    "write",
    "write",
    "pay",
    "refund",
    "ask_user",
    "crm_read",
    "build",
    "fail",
    "delegate",
]
INPUTS = {
    "refund": {"amount": 900},
    "echo": {"value": 1},
    "ask_user": {"question": "Which?", "choices": ["Red", "Blue"]},
}
READ_ONLY = "echo", "read", "crawl", "crm_read"
SECRET = "zzsecret"
ENDINGS = ["whole"] * 5 + ["error", "drop", "close", "max_tokens", "refusal", "400", "529"]
# By what a call waits for: what the user does next, in turn.
REACTIONS = {
    "approval": ["approve", "deny", "approve", "message", "answer"],
    "approver": ["grant", "crash", "message", "approve", "refuse", "deny", "expire", "stop", "import"],
    "question": ["answer", "crash", "message", "approve", "deny", "stop", "import"],
    "connection": ["connect", "crash", "message", "approve", "deny", "stop", "import"],
    "server_question": ["answer", "crash", "message", "approve", "deny", "stop", "import"],
    "live_question": ["answer", "crash", "message", "approve", "deny", "stop", "import"],
    "secret": ["enter", "crash", "message", "approve", "enter", "deny", "stop", "import"],
}
LEADS_TO = {
    "approval": "pay",
    "approver": "refund",
    "question": "ask_user",
    "secret": "crm_read",
    "connection": "shop__whoami",
    "server_question": "shop__paint",
    "live_question": "old__book",
}
SERVERS_ANSWERS = {"server_question": "Red", "live_question": '{"guests": "2"}'}
ROOM = 3
MUST_BE_SEEN = {
    *("sleeping", "late result", "folded", "cancel", "early success", "early cancelled"),
    *("edit", "regenerate", "rerun", "switch", "import", "crash", "secret removed"),
    *("compaction", "compaction with an open call", "steered", "taken back"),
    *(f"sub-agent {what}" for what in ("success", "cancelled", "interrupted", "late", "crash")),
    *(f"{need}: {reaction}" for need in REACTIONS for reaction in REACTIONS[need]),
    *("success", "error", "denied", "cancelled", "interrupted", "awaiting_approval"),
}
_ids = (f"call{number}" for number in itertools.count())


@pytest.fixture
def faults(monkeypatch):
    """Has one statement fail, some way into the transitions that come next."""
    write, countdown = thread_pools.write, [-1]

    def statement(execute, *arguments):
        countdown[0] -= 1
        if countdown[0] == -1:
            raise OperationalError("disk I/O error")
        return execute(*arguments)

    def watched(attempt):
        with connection.execute_wrapper(statement):
            return attempt()

    async def faulty(work, *arguments):
        is_a_runs = isinstance(work, partial) or work.__name__ == "attempt"
        return await (write(watched, work) if is_a_runs else write(work, *arguments))

    monkeypatch.setattr(lease, "RETRY_SECONDS", [0] * 3)
    monkeypatch.setattr(thread_pools, "write", faulty)
    return SimpleNamespace(fail_after=lambda statements: countdown.__setitem__(0, statements))


@pytest.fixture
def shop(secret_tools, finance, connect):
    """An MCP server whose calls need an account, beside one that asks its questions the old way."""
    shop, old = Service(guards="calls"), Service(guards="nothing", is_old=True)
    connect(shop={"url": shop.url}, old={"url": old.url})
    eventually(lambda: state_of("old") == "connected")
    yield shop
    shop.close()
    old.close()


def test_every_kind_of_wait_is_played():
    assert set(REACTIONS) == set(LEADS_TO) == set(waits.KINDS)


def test_the_guarantees_hold_whatever_happens(
    api, server, shop, finance, open_tab, owner, marks, limit, faults, caplog, monkeypatch
):
    limit(max_sends_per_minute=10_000, max_retries=1, max_parallel_calls=ROOM, max_steps=4)
    monkeypatch.setattr(background, "GRACE_SECONDS", 0)
    monkeypatch.setattr(model_step, "LAST_BLOCK_SECONDS", 0)
    api.offer_async_tools()
    rng, sub_rng = random.Random(1), random.Random(2)
    seen, ways_back = Counter(), itertools.cycle(["edit", "regenerate", "rerun", "switch"])
    summary_endings = itertools.cycle(["end_turn", "end_turn", "max_tokens"])
    steers = itertools.cycle([True, False])
    reactions = {need: itertools.cycle(each) for need, each in REACTIONS.items()}

    class Chat:
        """Every response stops at a gate, after its first call, until a step lets it go on."""

        def __init__(self):
            CatalogTool.objects.update(policy="")
            CatalogTool.objects.filter(source="mcp").update(policy="allow")
            Secret.objects.all().delete()
            api.default = self.respond
            self.tab, self.gate, self.plan, self.said = open_tab(), None, ([], "whole"), []
            self.run_again = set()
            self.tools_to_delegate = None

        def input_for(self, name):
            if name != "delegate":
                return INPUTS.get(name, {})
            return {
                "task": " ".join(
                    self.tools_to_delegate or sub_rng.choices(OF_SUB_AGENTS, k=sub_rng.randint(1, 2))
                )
            }

        def respond_as_a_sub_agent(self, body):
            """At once: with the calls that its task names, and then with its report."""
            if len(body["messages"]) > 1:
                return reply(thinking("Hm"), "Report.")
            names = body["messages"][0]["content"][-1]["text"].split()
            return reply(thinking("Hm"), *(call(name, next(_ids), **self.input_for(name)) for name in names))

        def respond(self, body):
            if system_prompt.SUB_AGENT in body["system"][0]["text"]:
                return self.respond_as_a_sub_agent(body)
            if asks_for_a_summary(body):
                self.gate = Gate()
                stop = next(summary_endings)
                return reply(thinking("Hm"), text("So ", self.gate, "far."), stop=stop)
            (tools, ending), self.plan = self.plan, ([], "whole")
            if ending.isdigit():
                return Refusal(int(ending))
            self.gate = Gate()
            usage = {"input_tokens": 900_000 if len(tools) == 2 else 10, "output_tokens": 5}  # Nearly full.
            calls = [call(name, next(_ids), **self.input_for(name)) for name in tools]
            blocks = [thinking("Hm"), *calls[:1], text("Some **te", self.gate, "xt**"), *calls[1:]]
            if ending == "max_tokens":
                blocks.append(raw_call("write", "{", closed=False))
            if ending in ("whole", "max_tokens", "refusal"):
                return reply(*blocks, stop=None if ending == "whole" else ending, usage=usage)
            return reply(
                *blocks, *{"error": [error_event()], "drop": [DROP], "close": []}[ending], ends=False
            )

        def calls(self, *states):
            tree = Conversation.tree_of(self.tab.id)
            return ToolCall.objects.filter(conversation__in=tree, state__in=states).order_by("pk")

        def is_streaming(self):
            gate = self.gate
            return gate and gate.reached.is_set() and not (gate.opened.is_set() or gate.abandoned.is_set())

        def is_settled(self):
            with snapshot():
                tree = Conversation.tree_of(self.tab.id)
                runs = list(
                    Run.objects.select_related("head", "conversation").filter(
                        conversation__in=tree, ended_at=None
                    )
                )
                calls = list(self.calls(*ToolCall.UNFINISHED))
            by_call = {run.conversation.parent_call_id: run for run in runs}
            for each in calls:
                each.sub_run = by_call.get(each.pk)
                if each.awaits_sub_agent and each.sub_run is None:
                    return False
            at_work = set()
            for run in runs:
                own = [each for each in calls if each.conversation_id == run.conversation_id]
                if run.state != "waiting" or background.executing(own):
                    at_work.add(run.conversation_id)
                    if not self.is_held(run, own):
                        return False
            return set(server.busy_conversations) <= at_work

        def is_held(self, run, calls):
            """Whether it can go on only at a step of ours."""
            executing = background.executing(calls)
            running = [c for c in executing if c.state == "running"]
            if run.stop_requested or not all(
                marks.holds(c.tool_use_id) and not c.cancel_requested for c in running
            ):
                return False
            if run.open_message("assistant"):
                return self.is_streaming() and not run.conversation.parent_id
            has_news = run.has_pending or not {*run.open_calls} <= {c.pk for c in calls}
            if run.ending:
                is_waiting = any(c.needs_a_person for c in calls)
                is_queued = any(c.state == "queued" for c in calls)
                return not (has_news or is_queued) and is_waiting == (run.state == "waiting")
            given_way = [c for c in calls if run.has_pending and waits.is_for_others(c)]
            others = [c for c in calls if c.pk not in run.open_calls and c not in executing + given_way]
            placed = [c for c in others if c.state != "queued"]
            if placed and all(c.needs_a_person for c in placed) and not executing:
                return False  # It is about to wait.
            states = {"delegated" if c.awaits_sub_agent else c.state for c in others}
            is_held = (
                any(not c.is_async for c in executing) or states - {"running"} or (states and not has_news)
            )
            is_full = len(executing) + sub_agents.at_work(calls) >= ROOM
            return run.open_message("results") and is_held and (is_full or "queued" not in states)

        def begin(self, tools, reacts, is_quick):
            """Start among calls, where most can go wrong."""
            self.send(["echo"] * is_quick + tools, "whole", at_once=True)
            eventually(self.is_settled)
            if reacts and self.calls("awaiting_approval"):
                self.react()

        def fall_asleep(self):
            self.begin(["build"], reacts=False, is_quick=False)
            self.gate.open()

        def send(self, tools, ending, at_once, off=()):
            self.plan = tools, ending
            self.said.append(next(_ids))
            waiting = {each: kind_awaited(each) for each in self.calls("awaiting_approval")}
            self.tab.send(self.said[-1], tools_off=off, steer=next(steers))
            for each, kind in waiting.items():
                each.refresh_from_db()
                if kind == "approver":
                    assert each.state == "awaiting_approval"
                elif kind in SERVERS_ANSWERS:
                    assert each.waits.filter(kind=kind).first().response["result"] == {"action": "decline"}
                else:
                    assert each.state == ("success" if kind == "question" else "denied")
                    is_told = kind == "question" or each.conversation_id == self.tab.id
                    assert (self.said[-1] in each.result) == is_told
            eventually(self.is_settled)
            if at_once and self.is_streaming():
                self.gate.open()

        def let_something_finish(self, tools, ending, last):
            self.plan = tools, ending
            running = background.executing(self.calls("running"))
            if running and not (last and self.is_streaming()):
                marks.release(running[-1 if last else 0].tool_use_id)
            elif self.gate:
                self.gate.open()

        def react(self):
            waiting = self.calls("awaiting_approval").first()
            kind = kind_awaited(waiting)
            reaction = next(reactions[kind])
            print(waiting.name, "waits for", kind, "and gets", reaction)
            seen[f"{kind}: {reaction}"] += 1
            {
                "grant": partial(self.have_finance_decide, waiting, "approve"),
                "refuse": partial(self.have_finance_decide, waiting, "deny"),
                "expire": partial(self.let_expire, waiting),
                "enter": self.enter_the_secret,
                "connect": partial(self.connect_the_account, waiting),
                "message": partial(self.send, [], "whole", at_once=False),
                "stop": partial(self.press, "stop"),
                "crash": self.crash,
                "import": self.go_on_in_an_imported_copy,
            }.get(reaction, partial(self.decide, waiting, reaction))()

        def decide(self, waiting, verdict):
            """A verdict that doesn't fit, such as approval of a question, leaves the call waiting."""
            kind, wait = kind_awaited(waiting), waiting.waits.order_by("pk").last()
            words = SERVERS_ANSWERS.get(kind, next(_ids))
            self.tab.do(verdict, call=waiting.pk, text=words)
            waiting.refresh_from_db()
            wait.refresh_from_db()
            if kind in SERVERS_ANSWERS and verdict != "approve":
                assert wait.response["result"]["action"] == {"answer": "accept", "deny": "decline"}[verdict]
            elif verdict == "deny":
                assert waiting.state == ("cancelled" if kind == "approver" else "denied")
            elif (kind, verdict) == ("question", "answer"):
                assert (waiting.state, waiting.result) == ("success", words)
            elif (kind, verdict) == ("approval", "approve"):
                assert wait.response == {"approved": True}
            else:
                assert (kind_awaited(waiting), wait.settled_at) == (kind, None)

        def have_finance_decide(self, waiting, verdict):
            assert inbox.decide(owner, verdict, waiting.tool_use_id).status_code == 404
            assert inbox.decide(finance, verdict, waiting.tool_use_id).status_code == 200

        def let_expire(self, waiting):
            approvers.expire(inbox.decision(waiting.tool_use_id).pk)
            assert inbox.decide(finance, "approve", waiting.tool_use_id).status_code == 409

        def connect_the_account(self, waiting):
            wait = waiting.waits.order_by("pk").last()
            sign_in_at(shop, owner, "an", f"/calls/{waiting.pk}/connect/")
            wait.refresh_from_db()
            assert wait.settled_at

        def enter_the_secret(self):
            assert owner.post("/account/secrets/", {"secret-CRM_TOKEN": SECRET}).status_code == 302

        def remove_the_secret(self):
            owner.post("/account/secrets/remove/", {"name": "CRM_TOKEN"})
            assert not Secret.objects.exists()
            seen["secret removed"] += 1

        def disconnect_the_account(self):
            owner.post(f"/account/connections/{McpServer.objects.get(name='shop').pk}/disconnect/")

        def cancellable(self):
            return self.calls("running").exclude(background_at=None, is_delegated=False)

        def cancel(self):
            self.tab.do("cancel", call=self.cancellable().first().pk)
            seen["cancel"] += 1

        def ask_for_a_summary(self):
            self.tab.act("summarize")  # It may be refused, as there may be nothing new.

        def take_back(self):
            message = self.pending().last()
            if message.has_decided:
                assert "can't be taken back" in self.tab.act("unsend", message=message.pk)["message"]
                return
            self.tab.do("unsend", message=message.pk)
            seen["taken back"] += 1

        def pending(self):
            return Message.objects.filter(conversation=self.tab.id, state="pending").order_by("pk")

        def press(self, action):
            assert self.tab.act(action)["type"] == "ack"
            if action == "stop":
                self.gate = None

        def miss_the_end_of_a_response(self):
            self.tab.close()
            self.gate.open()
            eventually(self.is_settled)
            self.tab.connect()

        def reconnect(self):
            self.tab.close()
            self.tab.connect()

        def crash(self):
            waiting = [each for each in self.calls("awaiting_approval") if not each.is_executing]
            seen["sub-agent crash"] += self.calls("running").filter(is_delegated=True).count()
            server.halt()
            self.gate = None
            epochs = set(Run.objects.exclude(lease_until=None).values_list("pk", "epoch"))
            server.resume()
            eventually(lambda: not epochs & set(Run.objects.values_list("pk", "epoch")))
            seen["crash"] += len(epochs)
            eventually(self.is_settled)
            if Run.objects.filter(conversation=self.tab.id, ended_at=None):  # Or else it was given up.
                # A call that started early goes with its response, which is asked for again.
                kept = {each for each in waiting if each.message.state == "done"}
                assert kept <= set(self.calls("awaiting_approval"))

        def go_back(self, tools, pick):
            action = next(ways_back)
            self.press("stop")
            eventually(self.is_settled)
            conversation = Conversation.objects.get(pk=self.tab.id)
            branch, self.plan = conversation.branch().messages(), (tools, "whole")
            choices = {
                "edit": branch.filter(kind="user"),
                "regenerate": branch,
                "rerun": ToolCall.objects.filter(result_messages__in=branch).order_by("pk"),
                "switch": conversation.messages.filter(state="done").order_by("pk"),
            }[action]
            if choices:
                chosen, fields = choices[pick % len(choices)], {}
                if action == "edit":
                    self.said.append(fields.setdefault("text", next(_ids)))
                if action == "rerun":
                    marks.forget(chosen.tool_use_id)  # A person asks, so it may start once more.
                    self.run_again.add(chosen.tool_use_id)
                self.tab.do(action, message=chosen.pk, call=chosen.pk, **fields)
                seen[action] += 1

        def go_on_in_an_imported_copy(self):
            document = owner.get(f"/c/{self.tab.id}/export/tooltrail/").content
            self.press("stop")
            eventually(self.is_settled)
            self.tab.close()
            self.tab = open_tab(imported(owner, document).conversation.pk)
            seen["import"] += 1

        def have_a_write_fail_later(self, statements):
            faults.fail_after(statements)

        def change_tools(self, name, policy):
            CatalogTool.objects.filter(name=name).update(policy=policy)

        def possible_steps(self):
            """Each with its arguments."""
            tools, flag = rng.choices(NAMES, k=rng.randint(1, 3)), rng.random() < 0.5
            plan = rng.choice([tools, tools, []]), rng.choice(ENDINGS)
            yield self.send, *plan, flag, rng.choice([[], [], ["build"], ["build", "crawl"]])
            yield self.press, rng.choice(["stop", "retry"])
            yield self.go_back, tools, rng.randrange(10)
            yield self.have_a_write_fail_later, rng.randrange(60)
            yield (
                self.change_tools,
                rng.choice(["read", "write", "pay", "build", "ask_user", "crm_read", "crm_build"]),
                rng.choice(["off", "ask", ""]),
            )
            yield (rng.choice([self.reconnect, self.go_on_in_an_imported_copy]),)
            if self.is_streaming() or self.calls("running"):
                yield from [(self.let_something_finish, *plan, flag)] * 3
            if self.calls("awaiting_approval"):
                yield from [(self.react,)] * 5
            yield (self.remove_the_secret if Secret.objects.exists() else self.enter_the_secret,)
            if self.cancellable():
                yield from [(self.cancel,), (self.send, *plan, flag, rng.choice([[], ["build"]]))] * 2
            yield (self.ask_for_a_summary,)
            if self.pending():
                yield (self.take_back,)
            if self.is_streaming():
                yield (self.miss_the_end_of_a_response,)
            if self.tab.state != "idle":
                yield (self.crash,)

        def play(self, step, steps=11):
            for _ in range(steps):
                print(step[0].__name__, *step[1:])  # A failure shows these.
                step[0](*step[1:])
                self.the_guarantees_hold()
                step = rng.choice(list(self.possible_steps()))
            self.teardown()

        def the_guarantees_hold(self):
            eventually(self.is_settled)
            assert api.invalid == []
            conversation = Conversation.objects.filter(pk=self.tab.id).first()
            if conversation:
                self.check_history(conversation)
                self.check_side_effects()
                self.check_decisions()
                self.check_waits(conversation)
                self.check_secret()
                self.check_tabs(conversation)

        def check_history(self, conversation):
            branch = list(conversation.branch().messages())
            stored = conversation.messages.filter(kind="user").order_by("pk")
            assert sorted(message.text for message in stored) == sorted(self.said)
            results = [block for message in branch for block in message.blocks if "tool_use_id" in block]
            answers = Counter(block["tool_use_id"] for block in results if block.get("status") != "running")
            seen["late result"] += any(message.kind == "late" for message in branch)
            for before, message in itertools.pairwise(branch):
                seen["steered"] += before.kind == "results" and message.options.get("steer", False)
                seen["compaction"] += message.kind == "compaction"
                seen["compaction with an open call"] += "(still open)" in str(message.blocks)
                assert message.kind != "compaction" or message.text == "So far."
            seen["folded"] += any(each.omissions["folded_before"] for each in conversation.model_calls.all())
            assert set(answers.values()) <= {1}
            if conversation.runs.filter(state__in=Run.UNFINISHED):
                return
            asked = {b["id"] for m in branch for b in m.sent_blocks if b["type"] == "tool_use"}
            assert asked == set(answers)
            assert not self.calls(*ToolCall.UNFINISHED)
            # The request that one more message would make, whether or not a later step sends it.
            probe = conversation.add(
                Message(kind="user", blocks=[{"type": "text", "text": "Next"}]), conversation.leaf
            )
            for takes_async in False, True:
                model = capabilities.Model("m", "m", async_tools=takes_async)
                rules.check(
                    planning.plan(conversation.branch(), Options("m"), model).request.body,
                    api.signed,
                    takes_async,
                )
            probe.delete()

        def check_side_effects(self):
            for each in self.calls(*ToolCall.State):
                seen[each.state] += 1
                if each.is_delegated:
                    self.check_sub_agent(each)
                seen[f"early {each.state}"] += bool(each.ahead_until)
                assert each.ahead_until is None or each.name in READ_ONLY
                assert each.name in READ_ONLY or marks.count(each.tool_use_id) <= 1
                is_refused = each.decided_at is None or each.state == "denied"
                if each.name in ("pay", "crm_pay") and is_refused and each.tool_use_id not in self.run_again:
                    assert marks.count(each.tool_use_id) == 0

        def check_sub_agent(self, delegated):
            seen[f"sub-agent {delegated.state}"] += 1
            seen["sub-agent late"] += bool(delegated.background_at) and delegated.is_finished
            assert delegated.conversation_id == self.tab.id
            run = Run.objects.filter(conversation__parent_call=delegated).first()
            assert bool(run and not run.ended_at) == delegated.awaits_sub_agent
            assert (delegated.result == "Report.") == (delegated.state == "success")
            if run and delegated.state in ("error", "cancelled"):
                for each in run.tool_calls.exclude(name__in=READ_ONLY):
                    assert not marks.count(each.tool_use_id) or f"{each.tool_use_id}: " in delegated.result

        def check_decisions(self):
            """Nothing ran that Finance didn't approve, and its inbox has just what waits for it."""
            for each in self.calls(*ToolCall.State).filter(
                name__in=["refund", "transfer"], is_imported=False
            ):
                own = Decision.objects.filter(tool_use_id=each.tool_use_id)
                assert (
                    marks.count(each.tool_use_id)
                    <= own.filter(verdict="approved", approver=finance.user).count()
                )
                assert not each.is_finished or not each.decisions.exclude(call_state=each.state)
            waiting = {
                each.tool_use_id for each in self.calls("awaiting_approval") if waits.is_for_others(each)
            }
            assert set(inbox.cards(finance)) == waiting

        def check_waits(self, conversation):
            assert all(map(kind_awaited, self.calls("awaiting_approval")))
            assert not self.calls("queued", "running").filter(waits__isnull=False, waits__settled_at=None)
            for run in conversation.runs.filter(state__in=Run.AT_WORK):
                seen[run.state] += 1
                assert (run.state == "sleeping") == bool(run.ending)

        def check_secret(self):
            if Secret.objects.exists():
                assert "secret" not in {kind_awaited(each) for each in self.calls("awaiting_approval")}
            assert SECRET not in self.tab.html
            assert not self.calls(*ToolCall.State).filter(result__contains=SECRET)

        def check_tabs(self, conversation):
            fresh = open_tab(self.tab.id)
            with contextlib.suppress(AssertionError):  # The next line says what differs.
                eventually(lambda: (self.tab.state, self.tab.shown) == (fresh.state, fresh.shown))
            assert (self.tab.state, self.tab.html) == (fresh.state, fresh.html)
            fresh.close()
            if self.tab.state != "running":
                conversation.refresh_from_db()
                page = transcript.render(conversation, owner_of(conversation)).items
                assert self.tab.shown == [(id_, parts) for id_, parts in page.items() if parts]

        def teardown(self):
            if self.said:
                self.press("stop")
                eventually(self.is_settled)
            self.tab.close()

    for kind, tool in LEADS_TO.items():  # Chance alone would take long to meet each reaction to each kind.
        for _ in REACTIONS[kind]:
            print("A new conversation")
            chat = Chat()
            if kind == "connection":
                chat.disconnect_the_account()
            elif kind == "server_question":
                sign_in_at(
                    shop,
                    owner,
                    "an",
                    f"/account/connections/{McpServer.objects.get(name='shop').pk}/connect/",
                )
            chat.play((chat.begin, [tool], True, rng.random() < 0.5), steps=1)
    for kind in "approval", "approver", "question":
        for _ in REACTIONS[kind]:
            print("A new conversation, with a sub-agent")
            chat = Chat()
            chat.tools_to_delegate = [LEADS_TO[kind]]
            chat.play((chat.begin, ["delegate"], True, False), steps=2)
    for played in range(80):  # Timing decides what a seed comes across, so go on until all has been seen.
        if played >= 20 and set(+seen) >= MUST_BE_SEEN:
            break
        print("A new conversation")
        chat = Chat()
        if rng.random() < 0.5:
            chat.disconnect_the_account()
        if played % 5 == 0:
            chat.play((chat.fall_asleep,))
        else:
            tools = rng.choices(NAMES, k=rng.randint(1, 3))
            chat.play((chat.begin, tools, rng.random() < 0.6, rng.random() < 0.5))
    # The MCP SDK logs an error for a response that comes while a crash closes its session.
    logged = [each for each in caplog.records if not each.name.startswith("mcp.")]
    errors = {each.getMessage().partition(": ")[2] for each in logged if each.levelname == "ERROR"}
    assert (errors, MUST_BE_SEEN - set(+seen)) == ({"disk I/O error"}, set())
    caplog.clear()
