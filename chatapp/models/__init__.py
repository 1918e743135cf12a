"""What is stored, and the queries on it."""

from chatapp.models.calls import ModelCall, Prompt, ToolCall
from chatapp.models.conversations import Conversation, Message
from chatapp.models.people import Allowance, Invitation, Share, Spending
from chatapp.models.readings import Reading
from chatapp.models.runs import Overview, Run
from chatapp.models.search import SearchEntry
from chatapp.models.setups import Assistant, AssistantUse, CatalogTool, McpServer

__all__ = [
    "Allowance",
    "Assistant",
    "AssistantUse",
    "CatalogTool",
    "Conversation",
    "Invitation",
    "McpServer",
    "Message",
    "ModelCall",
    "Overview",
    "Prompt",
    "Reading",
    "Run",
    "SearchEntry",
    "Share",
    "Spending",
    "ToolCall",
]
