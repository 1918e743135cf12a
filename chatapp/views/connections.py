"""Connecting a user's own account at an MCP server, by OAuth, and disconnecting it."""

import logging
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from asgiref.sync import async_to_sync
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST

from chatapp import waits
from chatapp.conversations import decisions
from chatapp.models import McpServer, ToolCall
from chatapp.render.access import user_of
from chatapp.render.http import explain, public_url
from chatapp.server import runtime
from chatapp.toolbox import catalog, credentials, permissions
from chatapp.users import User
from chatapp.waits.connection import Connection
from tools.mcp.definitions import CONNECT

if TYPE_CHECKING:
    from tools.mcp.accounts import Accounts

logger = logging.getLogger(__name__)

_BEGUN = "connecting"  # In the session: the server of each recent sign-in, by its OAuth state.


def listed(user: User) -> list[dict[str, object]]:
    """For the Account page. It contacts no server."""
    states = dict.fromkeys(McpServer.objects.filter(oauth_records__user=user), "withdrawn")
    for server, accounts in _offered(user).items():
        states[server] = async_to_sync(accounts.auth(user_id=str(user.pk)).status)().state
    return [{"server": server, "state": states[server]} for server in sorted(states, key=str)]


@never_cache
@require_GET
def start(request: HttpRequest, id: int) -> HttpResponse:
    server, accounts = _find(request, pk=id)
    return _leave(request, accounts, server.challenge, reverse("tooltrail:account", fragment="connections"))


@never_cache
@require_GET
def start_for_call(request: HttpRequest, id: int) -> HttpResponse:
    """The call's challenge may ask for more scopes than the user has granted."""
    call = get_object_or_404(ToolCall, pk=id, conversation__owner=user_of(request))
    back = call.conversation.root.get_absolute_url()
    wait = waits.current(call)
    if not isinstance(wait, Connection):
        return redirect(back)
    server, accounts = _find(request, name=wait.server)
    return _leave(request, accounts, wait.challenge or server.challenge, back)


@never_cache
@require_GET
def callback(request: HttpRequest, issuer: str) -> HttpResponse:
    from mcp.client.oauth import OAuthError  # The SDK takes a second to import.

    user = user_of(request)
    name = request.session.get(_BEGUN, {}).get(request.GET.get("state"))
    if name is None:
        advice = _("It has expired, or began in another browser. Begin again under Account.")
        return explain(request, _("This sign-in connected no account"), advice, 400)
    server, accounts = _find(request, name=name)
    try:
        result = async_to_sync(accounts.finish)(
            request.build_absolute_uri(), user_id=str(user.pk), session_id=request.session.session_key or ""
        )
    except OAuthError as error:
        if error.reason == "access_denied":
            advice = _("Access was not granted.")
        else:
            advice = str(error)
        return _failed(request, accounts, advice, error.description or "")
    health = async_to_sync(accounts.first_answer)(str(user.pk))
    catalog.record_listing(user.pk, server.name, health)
    if health.tools is None and server.tools.filter(origin=CONNECT, is_present=True).exists():
        return _failed(
            request, accounts, _("You signed in, but its tools can't be listed: %s") % health.error
        )
    decisions.settle_everywhere(user, Connection, lambda wait: wait.connected_to(server.name))
    return redirect(result.data["back"])


@require_POST
def disconnect(request: HttpRequest, id: int) -> HttpResponse:
    """The tokens are deleted even if their server can't be reached to revoke them, or has left the config."""
    user = user_of(request)
    server = get_object_or_404(McpServer, pk=id)
    if accounts := _offered(user).get(server):
        async_to_sync(accounts.auth(user_id=str(user.pk)).delete_tokens)()
    else:
        deleted, _by_model = server.oauth_records.filter(user=user).delete()
        if not deleted:
            raise Http404
    catalog.forget_listing(user.pk, server)
    return redirect(reverse("tooltrail:account", fragment="connections"))


def _leave(request: HttpRequest, accounts: "Accounts", challenge: dict[str, str], back: str) -> HttpResponse:
    """A page and not a redirect, so that another site can't send a user through a sign-in unasked."""
    from mcp.client.oauth import OAuthError, PreRegistrationRequiredError

    uri = public_url(request, reverse("tooltrail:connection-callback", args=["-"])).replace(
        "/-/", "/{issuer_hash}/"
    )
    try:
        link = async_to_sync(accounts.link)(
            str(request.user.pk), request.session.session_key or "", uri, challenge, back=back
        )
    except PreRegistrationRequiredError as error:
        advice = _(
            "An admin must register Tooltrail with %(issuer)s, for the redirect URI %(uri)s, "
            "and put its client id in the MCP config."
        )
        return _failed(request, accounts, advice % {"issuer": error.issuer, "uri": error.redirect_uri})
    except OAuthError as error:
        hint = _('If an admin trusts the server, they can set "skipIssuerCheck" in the MCP config.')
        advice = f"{error}. {hint}" if error.reason == "issuer_mismatch" else str(error)
        return _failed(request, accounts, advice, error.description or "")
    recent = list(request.session.get(_BEGUN, {}).items())[-9:]
    request.session[_BEGUN] = dict([*recent, (link.state, accounts.config.name)])
    url = link.url
    context = {"name": accounts.config.name, "url": url, "host": urlsplit(url).netloc, "back": back}
    response = render(request, "tooltrail/account/leaving.html", context)
    if request.headers.get("Sec-Fetch-Site") == "same-origin":
        response["Refresh"] = f"0; url={url}"
    return response


def _failed(request: HttpRequest, accounts: "Accounts", advice: str, quote: str = "") -> HttpResponse:
    name = accounts.config.name
    mask = accounts.config.mask
    logger.warning("user=%s is not connected to MCP server %r: %r", request.user.pk, name, mask(advice))
    return explain(request, _("%s was not connected") % name, advice, 400, mask(quote)[:500])


def _find(request: HttpRequest, **which: object) -> tuple[McpServer, "Accounts"]:
    server = get_object_or_404(McpServer, **which)
    if accounts := _offered(user_of(request)).get(server):
        return server, accounts
    raise Http404


def _offered(user: User) -> dict[McpServer, "Accounts"]:
    """The servers with accounts whose tools the user may use, and any at which they have one."""
    servers = {row.server for row in permissions.usable_by(user) if row.server and row.server.has_accounts}
    servers |= set(McpServer.objects.filter(oauth_records__user=user))
    connections = dict(runtime.running.mcp.connections) if runtime.running else {}
    configs = {name: each.config for name, each in connections.items() if each.config.oauth}
    return {
        server: credentials.accounts_at(configs[server.name]) for server in servers if server.name in configs
    }
