"""Asking the user. The chat answers this tool's calls itself, so only its definition is used."""

from typing import Annotated

from pydantic import Field

from tools import tool


@tool
def ask_user(
    question: Annotated[str, Field(pattern=r"\S", max_length=5_000)],
    choices: Annotated[list[Annotated[str, Field(max_length=500)]], Field(max_length=20)] = [],  # noqa: B006
) -> str:
    """Ask the user one question, and wait for the answer. Use it when you can't go on without a decision or
    a fact that only they have, and not to ask for approval of a tool call. It returns the choice that they
    picked, or their own words.

    Args:
        question: The question, as plain text.
        choices: Short answers to pick from. The user can always write their own, so add no "Other".
    """
    raise RuntimeError("Only a user in a chat can answer this question.")
