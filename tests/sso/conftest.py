import pytest
from django.contrib.auth import get_user
from django.test import Client

from chatapp import environment
from tests.support import fetch
from tests.support.identity import IdentityProvider


class Browser(Client):
    def leave_for_provider(self, process="login"):
        """Returns the address that the provider sends the browser back to, or else our own page."""
        response = self.post(f"/accounts/oidc/sso/login/?process={process}")
        return fetch.get(response.url).headers["location"] if response.status_code == 302 else response

    def sign_on(self, process="login"):
        back = self.leave_for_provider(process)
        return self.get(back, follow=True) if isinstance(back, str) else back

    @property
    def name(self):
        """Whose session this is, or "" for nobody's."""
        return get_user(self).get_username()


@pytest.fixture
def use_issuer(settings, monkeypatch):
    def use_issuer(url):
        monkeypatch.setenv("TOOLTRAIL_OIDC_URL", url)
        monkeypatch.setenv("TOOLTRAIL_OIDC_CLIENT_ID", "tooltrail")
        app = {"provider_id": "sso", "name": "SSO", "client_id": "tooltrail", "secret": "client-secret"}
        app["settings"] = {"server_url": environment.oidc_issuer(), "oauth_pkce_enabled": True}
        ours = settings.SOCIALACCOUNT_PROVIDERS["openid_connect"]
        settings.SOCIALACCOUNT_PROVIDERS = {"openid_connect": {**ours, "APPS": [app]}}

    return use_issuer


@pytest.fixture
def provider(transactional_db, settings, use_issuer):
    """It signs in a member of the allowed domain, until a test says otherwise."""
    settings.TOOLTRAIL_OIDC_DOMAINS = ["ours.example"]
    with IdentityProvider() as provider:
        provider.claims = {"sub": "1", "email": "kim@ours.example", "email_verified": True}
        use_issuer(provider.url)
        yield provider
        provider.shutdown()


@pytest.fixture
def guest():
    return Browser()


@pytest.fixture
def other_guest():
    return Browser()
