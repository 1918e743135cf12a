"""What a tool may know about the call that it serves."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from zoneinfo import ZoneInfo


@dataclass(frozen=True)
class ToolContext:
    """Annotate a parameter with this type to receive it. Claude never sees that parameter."""

    user: Any = None
    timezone: ZoneInfo = field(default_factory=lambda: ZoneInfo("UTC"))
    tool_use_id: str = ""
    on_progress: Callable[[str], None] = field(default=lambda text: None, repr=False)

    def progress(self, text: str) -> None:
        """Show `text` in the call's row while it runs. Safe from any thread, at any rate."""
        self.on_progress(str(text))
