"""Talking to the OpenID Connect provider, where real ones differ from what allauth expects."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jwt
from allauth.socialaccount.adapter import get_adapter
from allauth.socialaccount.providers.base import ProviderException
from allauth.socialaccount.providers.oauth2.client import OAuth2Client, OAuth2Error
from allauth.socialaccount.providers.openid_connect import provider, views
from django.http import HttpRequest
from requests import RequestException

from chatapp.claude.blocks import Json, cleaned

_TEXT_CLAIMS = ("preferred_username", "name", "given_name", "family_name")
_LONGEST_SUBJECT = 191  # allauth's column.
_WRONG_SHAPE = AttributeError, LookupError, TypeError, ValueError  # allauth checks no answer's shape.


@dataclass(frozen=True)
class Claims:
    """What the provider says of a person. Each provider puts some of it in only one of the two places."""

    id_token: Json
    userinfo: Json

    def merged(self) -> Json:
        """One set of claims, in which `email_verified` is about the `email` beside it."""
        addresses = self._texts("email")
        verified = [address for address in addresses if self._is_verified(address)]
        return {
            **{name: self._texts(name)[0] for name in _TEXT_CLAIMS if self._texts(name)},
            "sub": self._subject(),
            "email": next(iter(verified or addresses), ""),
            "email_verified": bool(verified),
        }

    def _texts(self, name: str) -> list[str]:
        values = self.userinfo.get(name), self.id_token.get(name)
        return [value.strip() for value in values if isinstance(value, str) and value.strip()]

    def _subject(self) -> str:
        subjects = {str(each["sub"]) for each in (self.userinfo, self.id_token) if each.get("sub")}
        if len(subjects) > 1:
            raise ProviderException("The ID token and userinfo name different subjects.")
        subject = next(iter(subjects), "")
        if not 0 < len(subject) <= _LONGEST_SUBJECT:
            raise ProviderException(f"The sub claim is missing, or over {_LONGEST_SUBJECT} characters.")
        return subject

    def _is_verified(self, address: str) -> bool:
        """A flag counts only beside this address, and one "no" outweighs any "yes".

        Entra ID sends `xms_edov` ("email domain owner verified") in place of `email_verified`.
        """
        flags = [
            str(each[flag]).lower() in ("true", "1")
            for each in (self.userinfo, self.id_token)
            for flag in ("email_verified", "xms_edov")
            if each.get(flag) is not None and str(each.get("email")).strip().lower() == address.lower()
        ]
        return bool(flags) and all(flags)


class Client(OAuth2Client):  # type: ignore[misc]
    def get_redirect_url(self, authorization_url: str, *args: Any) -> str:
        """allauth would add a second "?" to an endpoint that has a query, as Azure AD B2C's may."""
        query: str = super().get_redirect_url("", *args).removeprefix("?")
        return authorization_url + ("&" if "?" in authorization_url else "?") + query


class Connection(views.OpenIDConnectOAuth2Adapter):  # type: ignore[misc]
    """Whatever goes wrong at the provider is raised as a ProviderException that names the step."""

    client_class = Client

    @cached_property
    def openid_config(self) -> Json:
        with _step("discovery"):
            config: Json = super().openid_config
            for name in "issuer", "authorization_endpoint", "token_endpoint", "jwks_uri":
                if not isinstance(config.get(name), str):
                    raise ValueError(f"The document has no {name}.")
            if "{tenantid}" in config["issuer"]:
                raise ValueError("TOOLTRAIL_OIDC_URL must name one Entra ID tenant, by its id.")
        return config

    def get_access_token_data(self, *args: Any, **kwargs: Any) -> Any:
        with _step("token"):
            return super().get_access_token_data(*args, **kwargs)

    def parse_token(self, data: Any) -> Any:
        with _step("token"):
            return super().parse_token(data)

    def complete_login(self, request: HttpRequest, app: Any, token: Any, **kwargs: Any) -> Any:
        found = {}
        id_token = kwargs["response"].get("id_token")
        if id_token:
            with _step("ID token"):
                found["id_token"] = self._id_token_claims(id_token, app.client_id)
        if self.openid_config.get("userinfo_endpoint"):
            with _step("userinfo"):
                found["userinfo"] = self._userinfo(token.token)
        with _step("claims"):
            found = cleaned(found)
        return self.get_provider().sociallogin_from_response(request, found)

    def _id_token_claims(self, id_token: str, client_id: str) -> Json:
        """It came straight from the token endpoint for a one-time code, so it can't be forged or reused."""
        return jwt.decode(
            id_token,
            options={"verify_signature": False, "verify_iss": True, "verify_aud": True, "verify_exp": True},
            issuer=self.openid_config["issuer"],
            audience=client_id,
        )

    def _userinfo(self, access_token: str) -> Json:
        with get_adapter().get_requests_session() as session:
            response = session.get(self.profile_url, headers={"Authorization": f"Bearer {access_token}"})
        response.raise_for_status()
        if response.headers.get("Content-Type", "").startswith("application/jwt"):
            # It came straight from the provider, so it is trusted as far as plain JSON would be.
            return jwt.decode(response.text.strip(), options={"verify_signature": False})
        return {**response.json()}


class Provider(provider.OpenIDConnectProvider):  # type: ignore[misc]
    """allauth alone reads only userinfo where there is any."""

    oauth2_adapter_class = Connection

    def extract_uid(self, data: Json) -> Any:
        return super().extract_uid(claims_in(data))

    def extract_common_fields(self, data: Json) -> Any:
        return super().extract_common_fields(claims_in(data))

    def extract_email_addresses(self, data: Json) -> Any:
        return super().extract_email_addresses(claims_in(data))


def claims_in(extra_data: Json) -> Json:
    return Claims(extra_data.get("id_token", {}), extra_data.get("userinfo", {})).merged()


@contextlib.contextmanager
def _step(name: str) -> Iterator[None]:
    try:
        yield
    except (RequestException, OAuth2Error, jwt.PyJWTError, *_WRONG_SHAPE) as error:
        cause = error.__cause__ or error
        raise ProviderException(f"{name}: {type(cause).__name__}: {cause}") from error
