"""Why a model call failed, sorted by what can be done about it."""

import contextlib
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from enum import StrEnum

from chatapp.claude.blocks import Json
from tools.json_values import as_object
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
    WORKSPACE = "workspace"  # The key is tied to none, and the request names none that it may use.
    WEB_SEARCH_OFF = "web_search_off"  # For the whole organization.
    WEB_FETCH_OFF = "web_fetch_off"
    BILLING = "billing"
    UNKNOWN_MODEL = "unknown_model"
    TOO_LONG = "too_long"
    SIGNATURE = "signature"
    SETUP = "setup"  # A parameter or the request as such was refused, and no message.
    TOOL = "tool"  # One tool's definition was.
    REFUSED = "refused"  # A message was, or the API's words don't tell.


TOO_MUCH_TO_CITE = "document_text_limit_exceeded"  # It begins the detail of such a TOO_LONG.

_PASSING = (Cause.RATE_LIMIT, Cause.OVERLOADED, Cause.SERVER, Cause.CONNECTION, Cause.SILENCE, Cause.CUT_OFF)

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
_CAUSE_OF_CODE = {
    r"spend_limit|billing|not_billable": Cause.BILLING,
    r"document_text_limit|too_large_after_decoding|json_values_limit": Cause.TOO_LONG,
    r"inference_geo|available_tools_limit": Cause.SETUP,
    r"search_disabled": Cause.WEB_SEARCH_OFF,
    r"fetch_disabled": Cause.WEB_FETCH_OFF,
}
# These come with a 400, a 403 or a 404, whose usual advice would mislead.
_IS_OFF = r"(?=.*(not enabled|disabled|turned off|disallowed))"
_CAUSE_IN_ACCOUNT = {
    r"anthropic-workspace-id|scoped to a workspace|valid workspace id": Cause.WORKSPACE,
    r"^workspace \S+ not found": Cause.WORKSPACE,
    rf"^{_IS_OFF}.*web.search": Cause.WEB_SEARCH_OFF,
    rf"^{_IS_OFF}.*(web|url).fetch": Cause.WEB_FETCH_OFF,
}
# The API gives status 400 and one type for many things, so only here do its words decide.
_PATH = re.compile(r"\b(messages|tools)\.(\d+)")
_BAD_SIGNATURE = r"signature.*thinking|thinking.*(signature|cannot be modified)|invalid .data. in"
_CAUSE_OF_WORDS = {
    r"credit balance|usage limits": Cause.BILLING,
    r"model identifier is invalid|inference profile": Cause.UNKNOWN_MODEL,
    r"\b(organization|workspace|account|api.key|cmek)": Cause.PERMISSION,
    _BAD_SIGNATURE: Cause.SIGNATURE,
    r"(prompt|input) is too long|context (window|limit|size|length)": Cause.TOO_LONG,
    r"not supported|does not support|api version|anthropic.(version|beta)": Cause.SETUP,
    r"cache_control|^diagnostics\b": Cause.SETUP,
    r"(^|errors: )`?(tools|tool_choice|system|model|max_tokens|thinking|output_config)\b": Cause.SETUP,
}


class Failure(Exception):
    def __init__(
        self,
        cause: Cause,
        detail: str = "",
        retry_after: float = 0,
        request_id: str = "",
        index: int | None = None,
        should_retry: bool | None = None,
    ) -> None:
        """`index` is that of the tool or the message which the API named, in the request's list.

        `should_retry` is the API's own word on that, if it gave one.
        """
        super().__init__(cause)
        self.cause = cause
        self.detail = shorten(clean(mask_secrets(detail)), 1000)
        self.retry_after = retry_after
        self.request_id = request_id
        self.index = index
        self.may_pass = cause in _PASSING if should_retry is None else should_retry


def window_named_in(error: str) -> int | None:
    """The API's words are "prompt is too long: 210000 tokens > 200000 maximum"."""
    found = re.search(r"> (\d{3,9})", error)
    return int(found[1]) if found else None


def _error_in(body: object) -> Json:
    if isinstance(body, list) and body:  # Vertex wraps it.
        body = body[0]
    if not isinstance(body, dict):
        return {}
    error = body.get("error", body)
    if isinstance(error, dict):
        return error
    return {"message": error}


def from_error(status: int, body: object, headers: Mapping[str, str]) -> Failure:
    error = _error_in(body)
    message = str(error.get("message") or f"HTTP {status}")
    details = as_object(error.get("details"))
    if status == 200:
        status = _STATUS_OF_TYPE.get(str(error.get("type")), 500)
    cause = _CAUSE_OF_STATUS.get(status, Cause.SERVER if status >= 500 else Cause.SETUP)
    index = None
    path = _PATH.search(f"{details.get('paths', '')} {message}")
    may_quote_others = path and (path[1] == "messages" or f"{path[0]}.custom" in message)
    if status == 400:
        cause, index = _bad_request(message, path)
    if status in (400, 403, 404) and not may_quote_others:
        cause = _first_match(_CAUSE_IN_ACCOUNT, message) or cause
    if status < 500:
        cause = _first_match(_CAUSE_OF_CODE, str(details.get("error_code"))) or cause
    if details.get("error_code") == TOO_MUCH_TO_CITE:
        message = f"{TOO_MUCH_TO_CITE}: {message}"
    if cause in _CAUSE_IN_ACCOUNT.values():
        index = None
    should_retry = {"true": True, "false": False}.get(headers.get("x-should-retry", ""))
    return Failure(cause, message, _retry_after(headers), headers.get("request-id", ""), index, should_retry)


def _bad_request(message: str, path: re.Match[str] | None) -> tuple[Cause, int | None]:
    """After a path, the words may quote a user or a tool, so they count for little."""
    if path is None:
        return _first_match(_CAUSE_OF_WORDS, message) or Cause.REFUSED, None
    if ".defer_loading" in message:  # The server lacks tool search, and the tool itself is fine.
        return Cause.SETUP, None
    if path[1] == "tools":
        return Cause.TOOL, int(path[2])
    if "cache_control" in message:  # Our own marker, which only sits on that message.
        return Cause.SETUP, None
    if re.search(_BAD_SIGNATURE, message, re.I):
        return Cause.SIGNATURE, int(path[2])
    return Cause.REFUSED, int(path[2])


def _first_match(causes: dict[str, Cause], text: str) -> Cause | None:
    return next((cause for pattern, cause in causes.items() if re.search(pattern, text, re.I)), None)


def _retry_after(headers: Mapping[str, str]) -> float:
    value = headers.get("retry-after", "")
    with contextlib.suppress(ValueError):
        return max(0, float(value))
    with contextlib.suppress(ValueError):
        return max(0, parsedate_to_datetime(value).timestamp() - time.time())
    return 0
