"""Two people, each in a browser of their own."""

import pytest
from playwright.sync_api import expect

from tests.browser.helpers import button, row, say, until, violations_light_or_dark
from tests.support.inbox import APPROVER
from tests.support.replies import Gate, call, reply
from tests.support.servers import ServerProcess, missing
from tests.support.services import PostgreSQL, Redis, find, free_port
from tests.support.smtp import Mailbox
from tests.support.tab import eventually


@pytest.fixture
def nodes(tmp_path, api):
    if not (find("initdb") and find("redis-server")):
        missing("PostgreSQL's server and redis-server are not both installed.")
    postgresql, redis, mailbox = PostgreSQL(), Redis(), Mailbox().start()
    shared = {
        "DATABASE_URL": postgresql.new_database(),
        "REDIS_URL": redis.url,
        "TOOLTRAIL_TOOLS": "tests.support.ruled_tools",
        "TOOLTRAIL_EMAIL_URL": f"smtp://127.0.0.1:{mailbox.port}",
    }
    both = [ServerProcess(tmp_path, api, **shared) for _ in "ab"]
    try:
        for name, node in zip("ab", both, strict=True):
            node.log, node.port = tmp_path / f"{name}.log", free_port()
            node.environment["TOOLTRAIL_URL"] = f"http://127.0.0.1:{node.port}"
            node.start()
        both[0].create_admin()
        both[1].session = both[0].run("shell", "-v0", "-c", APPROVER).stdout.strip()
        yield *both, mailbox
    finally:
        for close in both[0].kill, both[1].kill, postgresql.close, redis.stop, mailbox.stop:
            close()


def signed_in(context, node):
    context.add_cookies([{"name": "sessionid", "value": node.session, "url": node.url}])
    page = context.new_page()
    page.goto(node.url)
    return page


def test_a_refund_through_a_restart_and_on_two_nodes(browser, visitor, nodes, api):
    a, b, mailbox = nodes
    with browser.new_context() as elsewhere:
        asker, approver = signed_in(visitor, a), signed_in(elsewhere, b)
        api.will(reply(call("refund", "a", amount=900), call("refund", "b", amount=800)))
        say(asker, "Refund both")
        expect(row(asker, "a")).to_contain_text("Waiting for Finance")
        expect(asker.locator(".asleep")).to_have_css("background-color", "rgba(0, 0, 0, 0)")
        approver.get_by_role("link", name="Approvals 2").click()
        expect(row(approver, "a")).to_contain_text("Refund €900")
        assert violations_light_or_dark(approver) + violations_light_or_dark(asker) == []
        eventually(lambda: mailbox.mails)

        for node in a, b:
            node.kill()
        elsewhere.clear_cookies(name="csrftoken")  # Signing in again, in another tab, replaces it too.
        for node in a, b:
            node.start()
        api.will(reply("Meanwhile.", call("refund", "c", amount=700)))
        say(asker, "And a third")
        expect(row(approver, "c")).to_contain_text("And a third")
        button(row(asker, "c"), "Withdraw").click()
        expect(row(approver, "c")).to_contain_text("It no longer waits for you.")

        stale = elsewhere.new_page()
        stale.route(
            "**/approvals/", lambda route: route.abort() if stale.url != "about:blank" else route.fallback()
        )
        stale.goto(approver.url)
        row(approver, "b").get_by_label("Reason, if you deny it").fill("Too much")
        button(row(approver, "b"), "Deny").click()
        button(row(approver, "a"), "Approve").dblclick()
        expect(row(approver, "a")).to_contain_text("Approved by finance.")
        button(row(stale, "b"), "Approve").click()
        expect(row(stale, "b")).to_contain_text("Too late: Denied by finance.")
        until(asker, "idle")
        expect(row(asker, "b").first).to_contain_text("Too much")
        assert [a.marks.count(id_) for id_ in "abc"] == [1, 0, 0]
        subjects = [each["Subject"] for each in mailbox.mails if each["To"] == "finance@example.com"]
        assert subjects.count("admin asks for your approval of 2 calls") == 1


def test_allow_in_this_chat_and_ask_again(page, api):
    api.will(reply(call("pay", "allow1")), reply(call("pay", "allow2")))
    say(page)
    button(page, "Allow in this chat").click()
    until(page, "idle")
    expect(row(page, "allow2")).to_have_attribute("data-state", "success")
    page.reload()
    button(page, "Ask again: pay").click()
    expect(page.get_by_text("Allowed in this chat")).to_be_hidden()
    api.will(reply(call("pay", "allow3")))
    say(page)
    button(page, "Deny").click()
    until(page, "idle")


def test_a_tab_that_is_not_looked_at_shows_a_notification(page, api):
    page.add_init_script(
        """shown = [];
        Notification = class { constructor(title, { body }) { shown.push(body); } };
        Object.assign(Notification, { permission: "granted", requestPermission: async () => "granted" });
        document.hasFocus = () => false;"""
    )
    page.get_by_role("link", name="Account").click()
    page.get_by_label("show a notification").check()
    page.wait_for_function("() => localStorage.getItem('tooltrail-notifies') === 'yes'")
    page.go_back()
    page.reload()
    api.will(reply(gate := Gate(), "Done."))  # An instant reply could end before the tab saw it begin.
    say(page)
    until(page, "running")
    gate.open()
    until(page, "idle")
    assert page.locator("#announcer").get_attribute("data-idle") in page.evaluate("shown")
