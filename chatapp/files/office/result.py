"""What each format's converter gives."""

from dataclasses import dataclass, field


@dataclass
class Converted:
    text: str = ""
    hidden: set[str] = field(default_factory=set)  # Of "text", "sheets", "cells" and "slides".
    caveats: set[str] = field(default_factory=set)  # For Claude.
    unread: int = 0  # Embedded files that should have been text.
