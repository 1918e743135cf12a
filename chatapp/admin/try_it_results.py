"""What Try it returns. It lies in a hidden conversation, until the sweep erases it."""

import json
from datetime import timedelta
from typing import cast
from uuid import UUID

from django.core import signing
from django.http import Http404, HttpRequest, HttpResponse
from django.utils import timezone

from chatapp.claude import media
from chatapp.claude.blocks import Json
from chatapp.files import outputs
from chatapp.models import Conversation, stored_files
from chatapp.render import downloads
from chatapp.render.http import admin_url
from chatapp.render.transcript.outputs import card
from chatapp.users import User
from tools.files import suffix_for
from tools.results import Outcome

KEPT_FOR = timedelta(hours=1)


def keep(request: HttpRequest, typed: Json, outcome: Outcome) -> str:
    """Store what was typed, and the outcome as Claude would get it. Returns the ticket for `report`."""
    owner = cast(User, request.user)
    place = Conversation.with_hidden.create(owner=owner, erase_at=timezone.now() + KEPT_FOR).pk
    kept = outputs.keep(place, outcome)
    records = [*(_as_file(each) for each in media.sources_in(kept.images) if not each["name"]), *kept.outputs]
    ended = {name: getattr(kept.outcome, name) for name in ("state", "text", "traceback")}
    listing = media.Media(json.dumps({"typed": typed, "outcome": ended, "records": records}).encode(), "")
    stored_files.keep(place, listing)
    return _signer(request).sign(f"{place}.{listing.hash}")


def report(request: HttpRequest, ticket: str) -> Json:
    """`typed`, `outcome`, and `cards` for the images, files and tables. Empty once the ticket has expired."""
    try:
        _place, kept = _redeem(request, ticket)
    except Http404:
        return {}
    cards = []
    for number, record in enumerate(kept["records"]):
        address = admin_url("chatapp_catalogtool_tried", ticket, number, "rows")
        cards.append(card(record, address.removesuffix("rows/"), f"output-{number}"))
    return {"typed": kept["typed"], "outcome": kept["outcome"], "cards": cards}


def respond(request: HttpRequest, ticket: str, number: int, part: str) -> HttpResponse:
    place, kept = _redeem(request, ticket)
    return downloads.respond(request, place, kept["records"], number, part)


def _redeem(request: HttpRequest, ticket: str) -> tuple[UUID, Json]:
    try:
        place, listing = _signer(request).unsign(ticket, max_age=KEPT_FOR).split(".")
        return UUID(place), json.loads(stored_files.read(UUID(place), listing))
    except (signing.BadSignature, FileNotFoundError):
        raise Http404 from None


def _signer(request: HttpRequest) -> signing.TimestampSigner:
    return signing.TimestampSigner(salt=f"tried by {request.user.pk}")


def _as_file(source: Json) -> Json:
    return {**source, "type": "file", "name": f"image{suffix_for(source['media_type'])}", "picture": source}
