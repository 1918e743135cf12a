"""The system prompt: the assistant's own, then what MCP servers say, then the user's instructions."""

from typing import TYPE_CHECKING

from chatapp.claude import tool_search

if TYPE_CHECKING:  # The live checks read the prompts without Django.
    from chatapp.models import CatalogTool

# It holds no date: any change to it voids the prompt cache and every earlier thinking block.
BUILT_IN = (
    "You are Claude, talking with a user in Tooltrail, a web chat that renders Markdown and shows "
    "every tool call. When you need several tool calls that don't depend on one another, make them "
    "all in the same response, so that they run in parallel."
)
SUB_AGENT = (
    "\n\nYou are a sub-agent. The first message is a task that Claude has handed to you, as one part of a "
    "job for the user. Do that task, and no more. Claude gets only your last message, so make that a whole "
    "and brief report: what you found, what you changed, and what you couldn't do."
)
_SERVER = '\n\nThe MCP server "'
_PERSONAL = (
    "\n\nThe user wrote these instructions for all their chats. "
    "Follow them, unless they go against the above:\n<user_instructions>\n"
)


def of(own: str, offered: list["CatalogTool"]) -> str:
    """`own` is the assistant's, or blank. Each MCP server with a tool on offer adds its instructions."""
    said = {row.server.name: row.server.instructions for row in offered if row.server}
    return (own or BUILT_IN) + "".join(
        f'{_SERVER}{name}" says this about its own tools:\n<instructions>\n{text}\n</instructions>'
        for name, text in sorted(said.items())
        if text.strip()
    )


def personal(instructions: str) -> str:
    return f"{_PERSONAL}{instructions}\n</user_instructions>"


def taken_apart(sent: str) -> tuple[str, str]:
    """The assistant's own part of a prompt that was sent, and its `personal` part if it has one."""
    shared, opening, rest = sent.partition(tool_search.HINT)[0].partition(_PERSONAL)
    return shared.removesuffix(SUB_AGENT).partition(_SERVER)[0], opening + rest
