"""The logs, in the Django admin."""

from chatapp.admin import (
    allowances,
    assistants,
    checks,
    conversations,
    decisions,
    model_calls,
    overview,
    ratings,
    tool_calls,
    tools,
    trials,
)

__all__ = [
    "allowances",
    "assistants",
    "checks",
    "conversations",
    "decisions",
    "model_calls",
    "overview",
    "ratings",
    "tool_calls",
    "tools",
    "trials",
]
