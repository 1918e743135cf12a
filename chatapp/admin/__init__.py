"""The logs, in the Django admin."""

from chatapp.admin import (
    assistants,
    audit,
    checks,
    conversations,
    model_calls,
    overview,
    ratings,
    tool_calls,
    tools,
    trials,
)

__all__ = [
    "assistants",
    "audit",
    "checks",
    "conversations",
    "model_calls",
    "overview",
    "ratings",
    "tool_calls",
    "tools",
    "trials",
]
