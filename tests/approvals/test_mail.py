"""Mail, against a real SMTP server."""

import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import connection
from django.utils import timezone

from chatapp import environment
from chatapp.conversations import mail
from chatapp.models import Notice
from chatapp.runs import notices
from tests.support.inbox import decide, decision
from tests.support.replies import Refusal, call, reply
from tests.support.smtp import Mailbox
from tests.support.tab import eventually, open_socket


@pytest.fixture
def mailbox(finance, owner, settings, limit):
    """The server began without mail, so only the test sends what is due."""
    owner.user.email = "owner@example.com"
    owner.user.save()
    mailbox = Mailbox().start()
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", mailbox.port
    limit(mail=True, url="https://chat.example.com")
    yield mailbox
    mailbox.stop()


def sent(mailbox):
    Notice.objects.update(due_at=timezone.now())
    mail.send_due()
    return [(each["To"], each["Subject"]) for each in mailbox.mails]


def test_one_responses_calls_make_one_mail_whose_link_decides_nothing(api, mailbox, tab, finance):
    calls = [call("refund", id_, amount=900) for id_ in "ab"]
    api.will(reply(call("echo", value="zzresult"), *calls))
    tab.send().until("waiting")
    Notice.objects.update(due_at=timezone.now())

    def as_a_node(_):
        mail.send_due()
        connection.close()

    with ThreadPoolExecutor() as pool:
        list(pool.map(as_a_node, range(4)))
    assert sent(mailbox) == [("finance@example.com", "owner asks for your approval of 2 calls")]
    body = mailbox.mails[0].get_content()
    assert (body.count("- Refund €900"), "zzresult" in body) == (2, False)
    assert finance.get(re.search(r"https://chat.example.com(\S+)", body)[1]).status_code == 200
    assert decision().verdict == "waiting"


def test_nobody_is_mailed_about_what_is_settled_by_then(api, mailbox, tab, finance):
    api.will(reply(call("refund", "a", amount=900), call("pay")))
    tab.send().until("waiting").click("Approve")
    decide(finance)
    tab.until("idle")
    assert sent(mailbox) == []


def test_a_user_is_mailed_when_their_run_needs_them_fails_pauses_or_ends_late(
    api, mailbox, open_tab, limit, monkeypatch
):
    api.will(reply(call("pay")), Refusal(401), reply(call("echo", value=1)))
    open_tab().send("One\r\nBcc: x@example.com").until("waiting")
    open_tab().ask("Two")
    limit(max_steps=1)
    open_tab().ask("Three").ask("Quick")
    monkeypatch.setattr(notices, "LONG_RUN", timedelta(0))
    last = open_tab().ask("Four")
    assert sorted(subject for _to, subject in sent(mailbox)) == [
        "Your chat has its answer: Four",
        "Your chat has paused: Three",
        "Your chat has stopped with an error: Two",
        "Your chat needs you: One Bcc: x@example.com",
    ]
    assert {(each["To"], each["Bcc"]) for each in mailbox.mails} == {("owner@example.com", None)}
    assert any(f"/c/{last.id}/" in each.get_content() for each in mailbox.mails)


def test_somebody_who_is_looking_gets_no_mail(api, mailbox, server, open_tab, owner):
    api.will(reply(call("pay")), reply(call("pay")))
    open_tab().send().until("waiting").act("seen")
    tab = open_tab()
    with open_socket(server.url, owner.session.session_key, tab.id) as program:
        tab.send()
        next(frame for frame in program if '"type":"waiting"' in frame)
    assert sent(mailbox) == []


def test_users_choose_their_mails(api, mailbox, tab, owner, finance):
    finance.post("/account/mail/", {"mails_runs": "on"})
    owner.post("/account/mail/", {"mails_approvals": "on"})
    api.will(reply(call("refund", amount=900), call("pay")))
    tab.send().until("waiting")
    assert sent(mailbox) == []


def test_a_mail_server_that_is_down_loses_nothing(api, mailbox, tab, caplog):
    mailbox.stop()
    api.will(reply(call("refund", amount=900)))
    tab.send().until("waiting")
    assert sent(mailbox) == []
    assert "has a mail that can't be sent: ConnectionRefusedError" in caplog.text
    caplog.clear()
    assert sent(mailbox.start()) == sent(mailbox) == [("finance@example.com", "owner asks for your approval")]


def test_the_server_sends_them_by_itself_even_after_a_restart(api, mailbox, server, tab):
    api.will(reply(call("refund", amount=900)))
    tab.send().until("waiting")
    server.crash()
    eventually(lambda: mailbox.mails and not Notice.objects.exists())


def test_invitations_and_forgotten_passwords_go_by_mail(mailbox, boss, client):
    expires = {"expires_at_0": "2100-01-01", "expires_at_1": "12:00"}
    boss.post("/admin/chatapp/invitation/add/", {"email": "new@example.com", "places": 1, **expires})
    for address in "OWNER@example.com", "owner@example.com", "unknown@example.com":
        assert "Look in your mail" in client.post("/accounts/password/forgot/", {"email": address}).text
    assert [each["To"] for each in mailbox.mails] == ["new@example.com", "owner@example.com"]
    for each in mailbox.mails:
        link = re.search(r"https://chat.example.com(\S+)", each.get_content())[1]
        assert 'type="password"' in client.get(link, follow=True).text


def test_the_address_of_the_mail_server_is_read_as_people_write_it(monkeypatch):
    monkeypatch.setenv("TOOLTRAIL_EMAIL_URL", "submission://me%40example.com:p%2Fw@mail.example.com:587")
    found = environment.mail_settings("https://chat.example.com")
    names = "EMAIL_HOST_USER", "EMAIL_HOST_PASSWORD", "EMAIL_USE_TLS", "DEFAULT_FROM_EMAIL"
    assert [found[name] for name in names] == ["me@example.com", "p/w", True, "tooltrail@chat.example.com"]
    with pytest.raises(ImproperlyConfigured, match="TOOLTRAIL_URL must be too"):
        environment.mail_settings("")
    monkeypatch.setenv("TOOLTRAIL_EMAIL_URL", "smtps://a:b@example.com:465?_default_from_email=c@example.com")
    found = environment.mail_settings("https://chat.example.com")
    assert (found["EMAIL_USE_SSL"], found["DEFAULT_FROM_EMAIL"]) == (True, "c@example.com")
    for wrong in "mail.example.com:587", "submission://me:12#b@mail.example.com:587":
        monkeypatch.setenv("TOOLTRAIL_EMAIL_URL", wrong)
        with pytest.raises(ImproperlyConfigured, match="must look like"):
            environment.mail_settings("https://chat.example.com")
