"""Every error of the API is JSON: `error` says why, and `field` names the input at fault, if one is."""

import logging

from django.core.exceptions import RequestDataTooBig
from django.db import Error
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.urls import reverse
from ninja.errors import AuthenticationError, HttpError, ValidationError

from chatapp.api.schemas import Problem
from chatapp.db import full_disk
from chatapp.errors import Deleted, OverLimit, Refused
from chatapp.live.parsing import TooManyValues
from chatapp.models import Conversation, Message
from chatapp.models.storage import NotStored
from tools.text import clean, shorten

logger = logging.getLogger(__name__)

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "10"}, 503: {"Retry-After": "2"}}


def response(status: int, words: str, field: str = "") -> HttpResponse:
    problem = Problem(error=clean(words), field=clean(field) or None)
    return JsonResponse(problem.model_dump(), status=status, headers=_HEADERS.get(status))


def handle(request: HttpRequest, error: Exception | type[Exception]) -> HttpResponse:
    return response(*explain(error))


def explain(error: Exception | type[Exception]) -> tuple[int, str, str]:
    """Its status, its words and its field."""
    match error:
        case AuthenticationError():
            return 401, "Send a valid token as “Authorization: Bearer <token>”. Make one under Account.", ""
        case HttpError() if isinstance(error.__cause__, TooManyValues):
            return 413, f"The body is too large. {error.__cause__}", "body"
        case RequestDataTooBig():
            return 413, "The body is over this site's DATA_UPLOAD_MAX_MEMORY_SIZE.", "body"
        case HttpError() if error.status_code == 400:  # Ninja's, for what the parser raised.
            return 400, f"The body must be a JSON object: {error.__cause__}", "body"
        case HttpError():
            return error.status_code, str(error), ""
        case ValidationError():
            faults = [(_field(each["loc"]), each["msg"]) for each in error.errors]
            return 422, shorten("; ".join(f"{name}: {words}" for name, words in faults), 1000), faults[0][0]
        case Deleted():
            return 410, str(error), ""
        case OverLimit():
            return 429, str(error), ""
        case Refused():
            if error.field:
                return (422, f"{error.field}: {error}", error.field)
            return (409, str(error), "")
        case Conversation.DoesNotExist() | Message.DoesNotExist():
            return 404, "This conversation doesn't exist.", ""
        case Http404():
            return 404, f"There is nothing at this address. See {reverse('tooltrail:api:openapi-json')}.", ""
    logger.error("A request to the API failed", exc_info=error if isinstance(error, Exception) else None)
    if cause := full_disk.cause_of(error):
        return 507, f"The server couldn't store it ({cause}). Tell an admin.", ""
    match error:
        case NotStored():
            return 507, f"The server couldn't store it ({error.strerror}). Tell an admin.", ""
        case Error():
            return 503, "The database failed. It is safe to send the same request again.", ""
    return 500, "Tooltrail had an error of its own. The server's log has the cause.", ""


def _field(location: tuple[str | int, ...]) -> str:
    """Ninja begins with the part of the request. Pydantic ends with the member of a union that it tried."""
    parts = location[2:] if location[0] == "body" else location[1:]
    return ".".join(str(part) for part in parts if part not in ("int", "str"))[:200] or "body"
