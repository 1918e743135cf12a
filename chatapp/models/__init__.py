"""What is stored, and the queries on it."""

from chatapp.models.calls import ModelCall, Prompt, ToolCall
from chatapp.models.conversations import Conversation, Message
from chatapp.models.runs import Run

__all__ = ["Conversation", "Message", "ModelCall", "Prompt", "Run", "ToolCall"]
