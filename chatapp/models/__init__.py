"""What is stored, and the queries on it."""

from chatapp.models.calls import ModelCall, Prompt, ToolCall
from chatapp.models.conversations import Conversation, Message
from chatapp.models.readings import Reading
from chatapp.models.runs import Overview, Run

__all__ = ["Conversation", "Message", "ModelCall", "Overview", "Prompt", "Reading", "Run", "ToolCall"]
