"""The date and time."""

from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from tools import ToolContext, tool


@tool(read_only=True)
def get_current_datetime(
    date_format: str = "%Y-%m-%d %H:%M:%S", timezone: str | None = None, context: ToolContext | None = None
) -> str:
    """Get the current date and time. Use it whenever an answer depends on today's date or the time now.
    It uses the user's own time zone unless you name another. It returns the formatted text and nothing else.

    Args:
        date_format: A Python strftime format, such as "%H:%M:%S". Add %Z or %z to learn the zone.
        timezone: An IANA time zone, such as "Europe/Paris". Leave it out for the user's own.
    """
    if not date_format.strip():
        raise ValueError("date_format cannot be empty")
    try:
        zone: tzinfo = UTC
        if timezone:
            zone = ZoneInfo(timezone)
        elif context:
            zone = context.timezone
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f'Unknown timezone "{timezone}". Use an IANA name such as "Europe/Paris".') from None
    return datetime.now(zone).strftime(date_format)
