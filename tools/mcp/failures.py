"""Why a request failed, and whether the server may have acted on it."""

import re

from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp.types import PARSE_ERROR
from pydantic import ValidationError

from tools.mcp.config import ServerConfig
from tools.mcp.http import Delivery
from tools.text import clean, shorten

# A bridge such as mcp-remote, and the SDK itself, report a lost answer as if it were the server's error.
_LOST_ANSWER = re.compile(
    r"request timed out|connection closed|SSE stream|fetch failed|socket hang up|\bHTTP 5\d\d\b",
    re.IGNORECASE,
)


class RequestError(Exception):
    """A request that got no result. Its text is masked."""

    def __init__(self, error: BaseException, delivery: Delivery, config: ServerConfig) -> None:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        super().__init__(shorten(" ".join(clean(config.mask(_cause(error, delivery))).split()), 2000))
        self.error = error
        self.delivery = delivery

    @property
    def is_in_doubt(self) -> bool:
        """False only if the request never left, was refused, or got the server's own error as its answer."""
        if self.delivery.never_left or self.delivery.was_refused:
            return False
        is_answer = (
            isinstance(self.error, MCPError)
            and not isinstance(self.error, ConnectionClosedError)
            and not self.delivery.description
            and self.error.code != PARSE_ERROR
            and not _LOST_ANSWER.search(self.error.message)
        )
        return not is_answer

    def refused_session(self, *statuses: int) -> bool:
        return self.delivery.had_session and self.delivery.status in statuses


def _cause(error: BaseException, delivery: Delivery) -> str:
    if 300 <= delivery.status < 400:  # The SDK's message names the new address.
        return f"{delivery.description}: {error}"
    if delivery.description:
        if '"jsonrpc"' in delivery.body and '"message"' in delivery.body:
            said = str(error)
        else:
            said = delivery.body
        if said.strip():
            return f"{delivery.description}: {said}"
        return delivery.description
    if isinstance(error, ConnectionClosedError):
        detail = f": {_innermost(error.__cause__)}" if error.__cause__ else ""
        if delivery.never_left:
            return f"No connection could be made{detail}"
        return f"The connection was lost{detail}"
    if isinstance(error, ValidationError):
        fault = error.errors()[0]
        return f"Its answer is not valid MCP: {'.'.join(map(str, fault['loc']))}: {fault['msg']}"
    return str(error) or type(error).__name__


def _innermost(error: BaseException) -> str:
    """A refused connection is "All connection attempts failed" until its cause is reached."""
    if isinstance(error, BaseExceptionGroup):
        cause = error.exceptions[0]
    else:
        cause = error.__cause__
    if cause and str(cause):
        return _innermost(cause)
    return str(error) or type(error).__name__
