"""The API's operations. All are async, because they share one thread for what isn't (see chatapp/asgi.py)."""

from typing import Annotated, Any
from uuid import UUID

from django.http import HttpRequest, HttpResponseBase
from ninja import Body, Path, Query, Router

from chatapp.api import acting, ag_ui, approvals, files, following, reading, schemas
from chatapp.api.following import on
from chatapp.api.schemas import Answer
from chatapp.db import thread_pools
from chatapp.live.frames import Sender
from chatapp.models import ApiToken

router = Router()

Wait = Annotated[
    float | None,
    Query(ge=0, le=86_400, description="Answer after this many seconds at most, if need be as `running`."),
]
_AS_BEFORE = schemas.Choices()
_BYTES = {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}
_EVENTS = {"description": "AG-UI events", "content": {"text/event-stream": {}}}


class Request(HttpRequest):
    auth: ApiToken


def _gives(schema: object) -> dict[Any, Any]:
    return {200: schema, frozenset({400, 401, 404, 409, 410, 413, 422, 429, 503}): schemas.Problem}


def _sender(request: Request, conversation: UUID) -> Sender:
    return Sender(request.auth.user, conversation, None)


@router.post("/conversations/{conversation}/messages", response=_gives(Answer))
async def send_message(
    request: Request, conversation: UUID, body: schemas.NewMessage, wait: Wait = None
) -> Answer:
    """A new UUID starts a conversation. It answers when the run has ended, or needs a person."""
    turn = await on(thread_pools.write, lambda: acting.send(_sender(request, conversation), body))
    return await following.answer(request.auth, turn, wait)


@router.post("/conversations/{conversation}/calls/{call}/decision", response=_gives(Answer))
async def decide(
    request: Request, conversation: UUID, call: str, body: schemas.Decision, wait: Wait = None
) -> Answer:
    """`call` is a toolUseId. Only the first decision counts."""
    turn = await on(thread_pools.write, lambda: acting.decide(_sender(request, conversation), call, body))
    return await following.answer(request.auth, turn, wait)


@router.post("/conversations/{conversation}/stop", response=_gives(Answer))
async def stop(request: Request, conversation: UUID, wait: Wait = None) -> Answer:
    """Stop the run, if there is one. It gives the last turn's answer."""
    turn = await on(thread_pools.write, lambda: acting.stop(_sender(request, conversation)))
    return await following.answer(request.auth, turn, wait)


@router.post("/conversations/{conversation}/continue", response=_gives(Answer), operation_id="continue")
@router.post("/conversations/{conversation}/retry", response=_gives(Answer))
async def retry(
    request: Request,
    conversation: UUID,
    body: Body[schemas.Choices] = _AS_BEFORE,
    wait: Wait = None,
) -> Answer:
    """Go on with a run that has `failed` or `paused`. It gives the last turn's answer."""
    turn = await on(thread_pools.write, lambda: acting.go_on(_sender(request, conversation), body))
    return await following.answer(request.auth, turn, wait)


@router.get("/conversations", response=_gives(schemas.Listing))
async def list_conversations(
    request: Request,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> schemas.Listing:
    """The one with the latest message comes first."""
    return await thread_pools.render(reading.listing, request.auth.user, limit, offset)


@router.get("/conversations/{conversation}", response=_gives(schemas.Transcript))
async def read_conversation(request: Request, conversation: UUID) -> schemas.Transcript:
    """The branch that the page shows."""
    return await thread_pools.render(reading.transcript, _sender(request, conversation))


@router.get("/approvals", response=_gives(schemas.Approvals))
async def list_approvals(
    request: Request,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
    after: Annotated[int, Query(ge=0, lt=2**63, description="The last id of the page before.")] = 0,
) -> schemas.Approvals:
    """Other people's calls that wait for this user's approval, the oldest first."""
    return await thread_pools.render(approvals.listing, request.auth.user, limit, after)


@router.post("/approvals/{id}", response=_gives(schemas.Approval))
async def decide_approval(
    request: Request, id: Annotated[int, Path(ge=1, lt=2**63)], body: schemas.Verdict
) -> schemas.Approval:
    """Only the first decision counts. A later one is a 409, unless it repeats this user's own."""
    return await on(thread_pools.write, lambda: approvals.decide(request.auth.user, id, body))


@router.get("/assistants", response=_gives(list[schemas.Offered]))
async def list_assistants(request: Request) -> list[schemas.Offered]:
    """The default comes first."""
    return await on(thread_pools.render, reading.assistants)


@router.post(
    "/conversations/{conversation}/files",
    response=_gives(schemas.Upload),
    url_name="upload",
    openapi_extra={"requestBody": {"required": True, **_BYTES}},
)
async def upload(
    request: Request, conversation: UUID, name: str, model: str = "", encoding: str = ""
) -> schemas.Upload:
    """The file is the whole body. Put its ticket in a message's `attachments`.

    For text, `encoding` takes the place of the detector's guess. It is a name that browsers know.
    """
    return await files.on_own_thread(
        lambda: files.upload(request, _sender(request, conversation), name, model, encoding)
    )


@router.get(
    "/conversations/{conversation}/calls/{call}/outputs/{number}",
    response=_gives(None),
    openapi_extra={"responses": {200: {"description": "The file", "content": {"*/*": {}}}}},
)
async def download(request: Request, conversation: UUID, call: str, number: int) -> HttpResponseBase:
    """One of a call's `outputs`, counted from 0. A table comes as CSV, or as XLSX with `?format=xlsx`."""
    return await files.on_own_thread(
        lambda: files.download(request, _sender(request, conversation), call, number)
    )


@router.post(
    "/ag-ui",
    response=_gives(None),
    url_name="ag-ui",
    by_alias=True,
    openapi_extra={"responses": {200: _EVENTS}},
)
async def run_agent(request: Request, body: ag_ui.RunAgentInput) -> HttpResponseBase:
    """Stream a turn as AG-UI events. Approvals and questions are interrupts."""
    return await ag_ui.respond(request.auth, body)
