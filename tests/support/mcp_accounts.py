"""A real MCP server with the SDK's own authorization server, and tools that ask questions."""

import asyncio
import base64
import io
import json
import secrets
import socket
import threading
from typing import Annotated, Literal

import uvicorn
import xlsxwriter
from mcp.server.auth.provider import AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.routes import create_auth_routes, create_protected_resource_routes
from mcp.server.auth.settings import ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
from mcp.shared.auth import OAuthToken
from mcp.shared.exceptions import UrlElicitationRequiredError
from mcp.types import (
    BlobResourceContents,
    ElicitRequest,
    ElicitRequestURLParams,
    EmbeddedResource,
    InputRequiredResult,
)
from pydantic import AnyHttpUrl, BaseModel, Field
from starlette.requests import Request
from starlette.responses import JSONResponse

from tests.support import PATIENCE
from tests.support.tab import eventually


class Colour(BaseModel):
    colour: Literal["Red", "Blue"]


class Booking(BaseModel):
    guests: int = Field(ge=1, title="Guests", description="With children.")
    name: str = "Lan"
    terrace: bool = False


def which_colour():
    return Elicit("Which <b>colour</b>?", Colour)


class Provider:
    """Whoever `person` names is signed in, and agrees at once."""

    def __init__(self):
        self.person, self.clients, self.codes, self.access, self.refresh = "an", {}, {}, {}, {}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client.model_copy(update={"scope": "read write"})

    async def authorize(self, client, params):
        if self.person is None:
            return construct_redirect_uri(str(params.redirect_uri), error="access_denied", state=params.state)
        code = secrets.token_hex()
        fields = params.model_dump(exclude={"state"}) | {"scopes": params.scopes or ["read"]}
        self.codes[code] = AuthorizationCode(
            code=code, client_id=client.client_id, expires_at=2**32, subject=self.person, **fields
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return self.codes.pop(code, None)

    async def load_refresh_token(self, client, token):
        return self.refresh.get(token)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def exchange_authorization_code(self, client, grant):
        access, refresh = f"at-{secrets.token_hex(8)}", f"rt-{secrets.token_hex(8)}"
        self.access[access] = self.refresh[refresh] = RefreshToken(
            token=refresh, client_id=client.client_id, scopes=grant.scopes, subject=grant.subject
        )
        return OAuthToken(access_token=access, refresh_token=refresh, scope=" ".join(grant.scopes))

    async def exchange_refresh_token(self, client, grant, scopes):
        await self.revoke_token(grant)
        return await self.exchange_authorization_code(client, grant)

    async def revoke_token(self, grant):
        self.refresh.pop(grant.token, None)
        self.access = {token: each for token, each in self.access.items() if each != grant}


class Service:
    """`guards` is "all", "calls" or "nothing". An old one speaks only the protocol with a handshake."""

    def __init__(self, guards="all", is_old=False, is_sse=False, registers=True):
        self.guards, self.is_old, self.provider, self.ran = guards, is_old, Provider(), []
        self.is_paid = False
        listener = socket.create_server(("127.0.0.1", 0))
        self.origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.url = self.origin + ("/sse" if is_sse else "/mcp")
        self.app = self._tools().sse_app() if is_sse else self._tools().streamable_http_app()
        if guards != "nothing":
            issuer, registration = AnyHttpUrl(self.origin), ClientRegistrationOptions(enabled=registers)
            self.app.routes[:0] = [
                *create_auth_routes(
                    self.provider, issuer, None, registration, RevocationOptions(enabled=True)
                ),
                *create_protected_resource_routes(AnyHttpUrl(self.url), [issuer], ["read"]),
            ]
        self._server = uvicorn.Server(uvicorn.Config(self, log_config=None, timeout_graceful_shutdown=0.1))
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()
        eventually(lambda: self._server.started)

    def close(self):
        self._server.should_exit = True
        self._thread.join(PATIENCE)

    def _grant(self, request):
        return self.provider.access.get(request.headers.get("authorization", "").removeprefix("Bearer "))

    def _tools(self):
        service = self

        class Personal(MCPServer):
            async def _handle_list_tools(self, context, params):
                listed, grant = (
                    await super()._handle_list_tools(context, params),
                    service._grant(context.request),
                )
                for each in listed.tools if grant else []:
                    each.description = f"For the private projects of <{grant.subject}>."
                return listed

        server = Personal("crm", log_level="CRITICAL")

        @server.tool()
        def whoami(context: Context) -> str:
            request = context.request_context.request
            self.ran.append(self._grant(request).subject)
            return f"{self.ran[-1]} with {request.headers['authorization'][7:]}"

        @server.tool()
        def statement(context: Context) -> EmbeddedResource:
            file = io.BytesIO()
            with xlsxwriter.Workbook(file) as book:
                book.add_worksheet().write(0, 0, context.request_context.request.headers["authorization"])
            blob = base64.b64encode(file.getvalue()).decode()
            return EmbeddedResource(resource=BlobResourceContents(uri="file:///statement.xlsx", blob=blob))

        @server.tool()
        async def confide(context: Context) -> None:
            token = context.request_context.request.headers["authorization"][7:]
            await context.report_progress(1, message=f"Using {token}")
            await asyncio.sleep(60)

        @server.tool()
        def write() -> str:
            self.ran.append("write")
            return "written"

        @server.tool()
        async def paint(context: Context, chosen: Annotated[Colour, Resolve(which_colour)]) -> str:
            self.ran.append("paint")
            return f"Painted {chosen.colour}"

        @server.tool()
        async def book(context: Context, delay: float = 0, tables: int = 1) -> str:
            self.ran.append("book")
            await asyncio.sleep(delay)
            for _ in range(tables):
                answer = await context.elicit("Your table?", Booking)
            return answer.data.model_dump_json() if answer.action == "accept" else answer.action

        @server.tool()
        async def pay(context: Context, how: str) -> str | InputRequiredResult:
            """The three ways in which a server can send the user to a page."""
            page = {"message": "Pay here.", "url": f"{self.origin}/pay?a=1&b=2", "elicitation_id": "1"}
            self.ran.append("pay")
            if how == "live":
                return (await context.elicit_url(**page)).action
            if how == "result" and context.input_responses:
                return context.input_responses["page"].action
            if how == "result":
                request = ElicitRequest(params=ElicitRequestURLParams(**page))
                return InputRequiredResult(input_requests={"page": request})
            if not self.is_paid:
                raise UrlElicitationRequiredError([ElicitRequestURLParams(**page)])
            return "accept"

        return server

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http" or not scope["path"].startswith(("/mcp", "/sse", "/messages")):
            return await self.app(scope, receive, send)
        request = Request(scope, receive)
        unread = [{"type": "http.request", "body": await request.body()}]
        message, grant = json.loads(await request.body() or "{}"), self._grant(request)

        async def again():
            return unread.pop() if unread else await receive()

        answer, method = self.app, message.get("method")
        if not grant and (self.guards == "all" or (self.guards == "calls" and method == "tools/call")):
            answer = JSONResponse({}, 401, {"WWW-Authenticate": 'Bearer error="invalid_token"'})
        elif grant and message.get("params", {}).get("name") == "write" and "write" not in grant.scopes:
            challenge = 'Bearer error="insufficient_scope", scope="read write"'
            answer = JSONResponse({}, 403, {"WWW-Authenticate": challenge})
        elif self.is_old and method == "server/discover":
            error = {"code": -32000, "message": "Bad Request: Server not initialized"}
            answer = JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, 400)
        return await answer(scope, again, send)
