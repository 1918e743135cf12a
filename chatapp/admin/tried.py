"""The tables and files that Try it returns. They lie in a hidden conversation, until the sweep erases it."""

import json
from datetime import timedelta
from typing import cast
from uuid import UUID

from django.contrib.auth.models import User
from django.core import signing
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import reverse
from django.utils import timezone

from chatapp.claude import media
from chatapp.claude.blocks import Json
from chatapp.conversations import outputs
from chatapp.exchange import downloads
from chatapp.models import Conversation, files
from chatapp.render.outputs import card
from tools.files import suffix_for
from tools.results import Outcome

KEPT_FOR = timedelta(hours=1)


def keep(request: HttpRequest, outcome: Outcome) -> tuple[Outcome, list[str]]:
    """Returns the outcome as Claude would get it, and a card for each image, file and table."""
    if not (outcome.images or outcome.outputs):
        return outcome, []
    owner = cast(User, request.user)
    place = Conversation.with_hidden.create(owner=owner, erase_at=timezone.now() + KEPT_FOR).pk
    kept = outputs.keep(place, outcome)
    records = [*(_as_file(each) for each in media.sources_in(kept.images) if not each["name"]), *kept.outputs]
    files.keep(place, listing := media.Media(json.dumps(records).encode(), ""))
    ticket, cards = _signer(request).sign(f"{place}.{listing.hash}"), []
    for number, record in enumerate(records):
        address = reverse("admin:chatapp_catalogtool_tried", args=[ticket, number, "rows"])
        cards.append(card(record, address.removesuffix("rows/"), f"output-{number}"))
    return kept.outcome, cards


def respond(request: HttpRequest, ticket: str, number: int, part: str) -> HttpResponse:
    try:
        place, listing = _signer(request).unsign(ticket, max_age=KEPT_FOR).split(".")
        records = json.loads(files.read(UUID(place), listing))
    except (signing.BadSignature, FileNotFoundError):
        raise Http404 from None
    return downloads.respond(request, UUID(place), records, number, part)


def _signer(request: HttpRequest) -> signing.TimestampSigner:
    return signing.TimestampSigner(salt=f"tried by {request.user.pk}")


def _as_file(source: Json) -> Json:
    return {**source, "type": "file", "name": f"image{suffix_for(source['media_type'])}", "picture": source}
