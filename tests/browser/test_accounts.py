"""Accounts, on a server with single sign-on and a spending limit."""

import pytest
from playwright.sync_api import expect

from tests.browser.helpers import ask, box, button, log
from tests.support.identity import DISCOVERY, HANG_UP, IdentityProvider
from tests.support.replies import reply
from tests.support.servers import PASSWORD, ServerProcess


@pytest.fixture(scope="module")
def provider():
    with IdentityProvider() as provider:
        yield provider
        provider.shutdown()


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory, messages_server, provider):
    settings = {
        "URL": f"{provider.url}/",
        "CLIENT_ID": "tooltrail",
        "CLIENT_SECRET": "client-secret",
        "DOMAINS": "ours.example",
    }
    environment = {f"TOOLTRAIL_OIDC_{name}": value for name, value in settings.items()}
    process = ServerProcess(
        tmp_path_factory.mktemp("team"), messages_server, TOOLTRAIL_DAILY_DOLLARS="1", **environment
    )
    yield process.start().create_admin()
    process.kill()


@pytest.fixture
def guest(browser, site):
    with browser.new_context() as context:
        yield context.new_page()


def invite(admin, site, email=""):
    admin.goto(f"{site.url}/admin/chatapp/invitation/add/")
    admin.fill("[name=email]", email)
    admin.click("[name=_save]")
    return admin.locator(".secret-link").inner_text()


def submit(page, **fields):
    for name, value in fields.items():
        page.fill(f"[name={name}]", value)
    page.locator("button.primary").click()


def sign_on(page, provider, url, email, verified=True):
    provider.claims = {"sub": email, "email": email, "email_verified": verified}
    page.goto(url)
    button(page, "Continue with SSO").click()


def test_an_invitation_works_once_and_a_password_is_changed_and_reset(page, guest, site):
    link = invite(page, site)
    guest.goto(link)
    submit(guest, username="member", password1=PASSWORD, password2=PASSWORD)
    guest.get_by_role("link", name="Account").click()
    guest.get_by_role("link", name="Change your password").click()
    submit(guest, oldpassword=PASSWORD, password1="another long one", password2="another long one")
    expect(guest.get_by_role("status")).to_contain_text("was changed")
    assert guest.goto(link).status == 404
    expect(guest.locator("h1")).to_have_text("This invitation has been used")

    page.goto(f"{site.url}/admin/auth/user/?q=member")
    page.check("[name=_selected_action]")
    page.select_option("[name=action]", "make_reset_link")
    button(page, "Go").click()
    link = page.locator(".secret-link").inner_text()
    guest.context.clear_cookies()
    guest.goto(link)
    submit(guest, new_password1=PASSWORD, new_password2=PASSWORD)
    expect(box(guest)).to_be_visible()
    guest.goto(link)
    expect(guest.locator("main")).to_contain_text("has been used")


@pytest.mark.parametrize(
    ("email", "verified", "is_let_in"),
    [("a@OURS.example", True, True), ("b@ours.example", False, False), ("c@not-ours.example", True, False)],
)
def test_single_sign_on_is_for_verified_addresses_of_the_domain(
    guest, site, provider, email, verified, is_let_in
):
    sign_on(guest, provider, site.url, email, verified)
    expect(box(guest) if is_let_in else guest.get_by_text("You have no invitation")).to_be_visible()


def test_single_sign_on_is_also_for_the_invited(page, guest, site, provider):
    invite(page, site, "d@elsewhere.example")
    for url, email in (site.url, "d@elsewhere.example"), (link := invite(page, site), "e@elsewhere.example"):
        guest.context.clear_cookies()
        sign_on(guest, provider, url, email)
        expect(box(guest)).to_be_visible()
    assert guest.goto(link).status == 404


def test_an_existing_account_is_joined_only_by_its_owner(page, guest, site, provider):
    guest.goto(invite(page, site, "f@ours.example"))
    submit(guest, username="first", password1=PASSWORD, password2=PASSWORD)
    button(guest, "Sign out").click()
    sign_on(guest, provider, site.url, "f@ours.example")
    expect(guest.locator("main")).to_contain_text("has this address already")
    guest.goto(f"{site.url}/account/")
    submit(guest, login="first", password=PASSWORD)
    button(guest, "Connect SSO").click()
    expect(guest.locator("main")).to_contain_text("is connected")
    guest.context.clear_cookies()
    sign_on(guest, provider, f"{site.url}/account/", "f@ours.example")
    expect(guest.locator("h1")).to_have_text("first")


def test_a_repeated_return_leads_back_to_the_chat(guest, site, provider):
    with guest.expect_request(lambda request: "/callback/?" in request.url) as back:
        sign_on(guest, provider, site.url, "g@ours.example")
    expect(box(guest)).to_be_visible()
    guest.goto(back.value.url)
    expect(guest.locator("h1")).to_have_text("You are already signed in")
    guest.get_by_role("link", name="Go to the chat").click()
    expect(box(guest)).to_be_visible()


def test_a_provider_that_was_down_can_be_tried_again(guest, site, provider, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(provider, "broken", {DISCOVERY: HANG_UP})
        sign_on(guest, provider, site.url, "h@ours.example")
        expect(guest.locator("main")).to_contain_text("Single sign-on failed")
    guest.get_by_role("link", name="Sign in").click()
    button(guest, "Continue with SSO").click()
    expect(box(guest)).to_be_visible()


def test_the_meter_fills_and_the_limit_is_explained(page, api):
    api.will(reply("Costly", usage={"input_tokens": 500_000, "output_tokens": 1}))
    ask(page)
    expect(page.locator(".meter")).to_contain_text("$1.00 of $1.00 today")
    ask(page)
    expect(log(page)).to_contain_text("daily spending limit")
