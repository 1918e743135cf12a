"""Why a model call failed, sorted by what can be done about it."""

import contextlib
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from enum import StrEnum

from tools.text import clean, mask_secrets, shorten


class Cause(StrEnum):
    RATE_LIMIT = "rate_limit"
    OVERLOADED = "overloaded"
    SERVER = "server"
    CONNECTION = "connection"
    SILENCE = "silence"
    CUT_OFF = "cut_off"
    CREDENTIALS = "credentials"
    PERMISSION = "permission"
    BILLING = "billing"
    UNKNOWN_MODEL = "unknown_model"
    TOO_LONG = "too_long"
    SIGNATURE = "signature"
    SETUP = "setup"  # A parameter, a tool or the request as such was refused, and no message.
    REFUSED = "refused"


PASSING = (Cause.RATE_LIMIT, Cause.OVERLOADED, Cause.SERVER, Cause.CONNECTION, Cause.SILENCE, Cause.CUT_OFF)

# An error inside a stream comes with status 200, so only its type tells what it is.
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "overloaded_error": 529,
    "throttlingException": 429,  # Bedrock's own.
    "validationException": 400,
}
_CAUSE_OF_STATUS = {
    400: Cause.REFUSED,
    401: Cause.CREDENTIALS,
    402: Cause.BILLING,
    403: Cause.PERMISSION,
    404: Cause.UNKNOWN_MODEL,
    408: Cause.SERVER,
    409: Cause.SERVER,
    413: Cause.TOO_LONG,
    429: Cause.RATE_LIMIT,
    529: Cause.OVERLOADED,
}
_CAUSE_OF_WORDS = {
    r"credit balance|spend_limit|billing_|usage limits": Cause.BILLING,
    r"model identifier is invalid|inference profile": Cause.UNKNOWN_MODEL,
    r"^(?!messages\.).*\b(organization|workspace|account|api.key|cmek)": Cause.PERMISSION,
    r"signature.*thinking|thinking.*(signature|cannot be modified)|invalid .data. in": Cause.SIGNATURE,
    r"(prompt|input) is too long|context (window|limit|size|length)": Cause.TOO_LONG,
    r"^`?(tools|tool_choice|system|model|max_tokens|thinking|output_config|cache_control)\b": Cause.SETUP,
}


class Failure(Exception):
    def __init__(self, cause: Cause, detail: str = "", retry_after: float = 0, request_id: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.detail = shorten(clean(mask_secrets(detail)), 1000)
        self.retry_after = retry_after
        self.request_id = request_id

    @property
    def named_message(self) -> int | None:
        """The index of the request's message that the API blamed, if it named one."""
        found = re.search(r"\bmessages\.(\d+)", self.detail)
        return int(found[1]) if found else None


def from_error(status: int, body: object, headers: Mapping[str, str]) -> Failure:
    body = body[0] if isinstance(body, list) and body else body  # Vertex wraps it.
    error = body.get("error", body) if isinstance(body, dict) else None
    error = error if isinstance(error, dict) else {"message": error}
    message = str(error.get("message") or f"HTTP {status}")
    if status == 200:
        status = _STATUS_OF_TYPE.get(str(error.get("type")), 500)
    cause = _CAUSE_OF_STATUS.get(status, Cause.SERVER if status >= 500 else Cause.SETUP)
    if status in (400, 429):
        words = f"{message} {error.get('details', '')}"
        found = (named for pattern, named in _CAUSE_OF_WORDS.items() if re.search(pattern, words, re.I))
        cause = next(found, cause)
    return Failure(cause, message, _retry_after(headers), headers.get("request-id", ""))


def _retry_after(headers: Mapping[str, str]) -> float:
    value = headers.get("retry-after", "")
    with contextlib.suppress(ValueError):
        return max(0, float(value))
    with contextlib.suppress(ValueError):
        return max(0, parsedate_to_datetime(value).timestamp() - time.time())
    return 0
