"""What is stored, and the queries on it."""

from chatapp.models.about import About
from chatapp.models.accounts import Invitation, Profile
from chatapp.models.assistants import Assistant, AssistantUse, EarlierPrompt
from chatapp.models.audit import AccessRecord
from chatapp.models.checks import Check, Trial, TrialTurn
from chatapp.models.conversations import Branch, Conversation, Message
from chatapp.models.credentials import Listing, OAuthRecord, Secret
from chatapp.models.decisions import Decision, Notice
from chatapp.models.deleted import DeletedConversation, DeletedModelCall, DeletedRating, DeletedToolCall
from chatapp.models.erasures import Erasure
from chatapp.models.model_calls import ModelCall, Prompt
from chatapp.models.ratings import Rating
from chatapp.models.runs import Ending, Overview, Reason, Run
from chatapp.models.search import SearchEntry
from chatapp.models.shared_values import SharedValue
from chatapp.models.shares import Share
from chatapp.models.spending import Allowance, Spending
from chatapp.models.tokens import ApiToken
from chatapp.models.tool_calls import ToolCall, Wait
from chatapp.models.tools import CatalogTool, McpServer
from chatapp.models.traces import TelemetryRecord

__all__ = [
    "About",
    "AccessRecord",
    "Allowance",
    "ApiToken",
    "Assistant",
    "AssistantUse",
    "Branch",
    "CatalogTool",
    "Check",
    "Conversation",
    "Decision",
    "DeletedConversation",
    "DeletedModelCall",
    "DeletedRating",
    "DeletedToolCall",
    "EarlierPrompt",
    "Ending",
    "Erasure",
    "Invitation",
    "Listing",
    "McpServer",
    "Message",
    "ModelCall",
    "Notice",
    "OAuthRecord",
    "Overview",
    "Profile",
    "Prompt",
    "Rating",
    "Reason",
    "Run",
    "SearchEntry",
    "Secret",
    "Share",
    "SharedValue",
    "Spending",
    "TelemetryRecord",
    "ToolCall",
    "Trial",
    "TrialTurn",
    "Wait",
]
