"""Issuers as providers write them, providers that fail, and returns that can't be completed."""

import pytest
from django.contrib.auth.models import User
from django.core.exceptions import ImproperlyConfigured
from django.utils import timezone

from chatapp import environment
from chatapp.models import Invitation
from tests.support.identity import DISCOVERY, HANG_UP
from tests.support.services import free_port

FAILED = "Single sign-on failed"
STEPS = {DISCOVERY: "discovery", "/token": "token", "/userinfo": "userinfo"}
ANSWERS = {
    "hangs up": HANG_UP,
    "503": (503, "<h1>Service Unavailable</h1>"),
    "a page": (200, "<h1>Sign in to the VPN</h1>"),
    "a list": (200, ["access_token"]),
    "null": (200, None),
}


@pytest.mark.parametrize(
    ("issuer", "setting"),
    [
        ("/", "/"),  # Auth0
        ("/", ""),
        ("/application/o/tooltrail/", "/application/o/tooltrail/"),  # Authentik
        ("/realms/ours", "/realms/ours/"),  # Keycloak
        ("/oauth2/default", f"/oauth2/default{DISCOVERY}"),  # Okta
    ],
)
def test_an_issuer_works_with_or_without_its_last_slash(provider, use_issuer, guest, issuer, setting):
    provider.issuer_path = issuer
    use_issuer(provider.url + setting)
    guest.sign_on()
    assert guest.name == "kim"


@pytest.mark.parametrize(
    ("url", "words"), [("ours.okta.example", "must look like"), ("https://ours.example", "CLIENT_ID must")]
)
def test_a_setting_that_cannot_work_is_named_at_the_start(monkeypatch, url, words):
    monkeypatch.setenv("TOOLTRAIL_OIDC_URL", url)
    with pytest.raises(ImproperlyConfigured, match=words):
        environment.oidc_issuer()


def test_an_authorization_endpoint_keeps_its_own_query(provider, guest):
    provider.discovery = {"authorization_endpoint": f"{provider.url}/authorization?p=b2c_1_signin"}
    guest.sign_on()
    assert (provider.asked["p"], provider.asked["client_id"]) == ("b2c_1_signin", "tooltrail")


def test_a_provider_that_is_down(provider, use_issuer, guest, caplog):
    use_issuer(f"http://127.0.0.1:{free_port()}")
    assert FAILED in guest.sign_on().text
    assert "discovery: ConnectionError" in caplog.text
    assert guest.get("/accounts/login/").status_code == 200


@pytest.mark.parametrize("has_left", [False, True], ids=["before leaving", "on return"])
@pytest.mark.parametrize("answer", ANSWERS)
@pytest.mark.parametrize("path", STEPS, ids=STEPS.values())
def test_a_step_that_fails_is_named_in_the_log(provider, guest, caplog, path, answer, has_left):
    back = guest.leave_for_provider()
    provider.broken = {path: ANSWERS[answer]}
    assert FAILED in (guest.get(back) if has_left else guest.sign_on()).text
    assert f"{STEPS[path]}: " in caplog.text
    assert not User.objects.exists()


@pytest.mark.parametrize(
    ("part", "change", "logged"),
    [
        ("discovery", {"token_endpoint": None}, "no token_endpoint"),
        ("discovery", {"issuer": "https://login.example/{tenantid}/v2.0"}, "one Entra ID tenant"),
        ("id_token", {"aud": "another-app"}, "InvalidAudienceError"),
        ("id_token", {"iss": "https://elsewhere.example"}, "InvalidIssuerError"),
        ("id_token", {"exp": 1}, "ExpiredSignatureError"),
        ("userinfo", {"sub": "2"}, "different subjects"),
        ("claims", {"sub": ""}, "sub claim is missing"),
        ("claims", {"sub": "1" * 255}, "over 191"),
        ("broken", {"/token": (401, {"error": "invalid_client"})}, "invalid_client"),
        ("broken", {"/token": (200, {"access_token": "t", "expires_in": "3600.0"})}, "token: ValueError"),
        ("refusal", {"error": "invalid_scope", "error_description": "No.\r\nTrace ID: 1"}, r"No.\r\nTrace"),
    ],
)
def test_an_answer_that_cannot_be_used_signs_nobody_in(provider, guest, caplog, part, change, logged):
    getattr(provider, part).update(change)
    assert FAILED in guest.sign_on().text
    assert logged in caplog.text
    assert not User.objects.exists()


def test_the_providers_refusal_is_quoted_as_text(provider, guest):
    provider.refusal = {"error": "access_denied", "error_description": "User is <b>not</b> assigned."}
    assert "User is &lt;b&gt;not&lt;/b&gt; assigned." in guest.sign_on().text


def test_a_link_cannot_put_words_in_the_providers_mouth(provider, guest):
    link = "/accounts/oidc/sso/login/callback/?state=x&error=x&error_description=Telephone"
    assert "The provider said" not in guest.get(link).text


def test_a_repeated_return_says_who_is_signed_in(provider, guest, other_guest):
    back = guest.leave_for_provider()
    guest.get(back)
    again = guest.get(back).text
    assert "You are signed in as kim." in again
    assert "not signed in" not in again
    assert "began in another browser" in other_guest.get(back).text
    assert (guest.name, other_guest.name) == ("kim", "")


def test_another_accounts_identity_is_not_connected(provider, guest, other_guest):
    guest.sign_on()
    other_guest.force_login(User.objects.create_user("lee"))
    assert "connected to another account" in other_guest.sign_on("connect").text
    assert other_guest.name == "lee"
    assert User.objects.get(socialaccount__uid="1").username == "kim"
    assert "is connected" in guest.sign_on("connect").text


def test_a_failure_to_connect_does_not_say_that_one_is_signed_out(provider, guest):
    guest.force_login(User.objects.create_user("lee"))
    provider.broken = {"/token": HANG_UP}
    page = guest.sign_on("connect").text
    assert FAILED in page
    assert "not signed in" not in page


@pytest.mark.parametrize("change", [{"uses": 1}, {"expires_at": timezone.now()}], ids=["used", "old"])
def test_an_invitation_that_closes_during_the_sign_in(provider, guest, change):
    provider.claims["email"] = "kim@theirs.example"
    guest.get(Invitation.objects.create().get_absolute_url())
    back = guest.leave_for_provider()
    Invitation.objects.update(**change)
    assert "Your invitation has been used, or has expired" in guest.get(back).text
    assert not User.objects.exists()


def test_a_deactivated_account_stays_out(provider, guest, other_guest):
    guest.sign_on()
    User.objects.update(is_active=False)
    assert "deactivated" in other_guest.sign_on().text
    assert other_guest.name == ""
