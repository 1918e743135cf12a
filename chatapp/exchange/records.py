"""Version 1 of Tooltrail's own file format. Records refer to one another by their index in their list."""

from decimal import Decimal
from typing import Annotated, Any, ClassVar, Literal
from uuid import UUID

from pydantic import AfterValidator, AwareDatetime, Base64Bytes, BaseModel, ConfigDict, Field, TypeAdapter

from chatapp import charsets
from chatapp.claude.blocks import CALLS, Json
from chatapp.exchange.output_records import Outputs
from chatapp.models import Message, Run, ToolCall

VERSION = 1

Count = Annotated[int, Field(ge=0, lt=2**31, strict=True)]
Name = Annotated[str, Field(max_length=200)]
Code = Annotated[str, Field(max_length=40)]
Hash = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class StoredSource(BaseModel, strict=True):
    hash: Hash
    media_type: str
    name: str
    size: Count
    pages: Count
    encoding: Annotated[str, Field(pattern=f"^({'|'.join(charsets.NAMES)})$")] | None = None
    uploaded_size: Count = 0
    width: Count = 0
    height: Count = 0
    uploaded_type: str = ""
    uploaded_hash: Hash | None = None
    text_hash: Hash | None = None
    excerpt_hash: Hash | None = None
    excerpt: Count = 0
    sample: Annotated[str, Field(pattern="^([0-9a-f]{2}){0,200}$")] = ""
    unreadable: Count = 0
    hidden: list[Literal["text", "sheets", "cells", "slides"]] = []
    missed: Count = 0
    caption: Annotated[str, Field(pattern=r"\w")] | None = None


def _checked_block(block: Json) -> Json:
    """Insist on the fields that Tooltrail reads. Any others are kept as they are."""
    kind = block.get("type")
    wanted: dict[str, Any] = {"type": str}
    if kind in ("text", "thinking"):
        wanted |= {kind: str, "citations": list | None}
    elif kind in CALLS:
        wanted |= {"id": str, "name": str, "input": dict}
    elif kind in ("image", "document"):
        wanted["source"] = dict
    if kind == "tool_result" or "tool_use_id" in block:
        wanted["tool_use_id"] = str
    if kind == "tool_result":
        wanted["content"] = str | list
    if kind == "search_result":
        wanted |= {"title": str, "source": str, "content": list}
    for key, expected in wanted.items():
        if not isinstance(block.get(key), expected):
            raise ValueError(f'"{key}" is missing, or of the wrong type')
    if kind == "text" and not all(isinstance(each, dict) for each in block.get("citations") or []):
        raise ValueError("each citation must be an object")
    if kind in ("tool_result", "search_result") and isinstance(block["content"], list):
        _BLOCKS.validate_python(block["content"])
    if kind in ("image", "document") and not isinstance(block["source"].get("type"), str):
        raise ValueError('its source has no "type"')
    if kind in ("image", "document") and block["source"]["type"] == "stored":
        StoredSource.model_validate(block["source"])
    return block


class OptionsRecord(BaseModel, extra="forbid"):
    model: str
    time_zone: str = "UTC"
    language: str = "en"
    assistant: int | None = None
    tools_off: list[str] = []
    parallel: bool = True
    summarize: bool = False
    steer: bool = False
    long_cache: bool = False
    is_sub_agent: bool = False
    effort: str = ""
    returns_to: int | None = None
    chosen_model: str = ""


class NoticeRecord(BaseModel, extra="forbid"):
    state: Run.State
    reason: Code
    detail: str
    options: OptionsRecord


class OmissionsRecord(BaseModel, extra="forbid"):
    thinking: list[tuple[Count, Count]] = []
    refused: list[Count] = []
    declined: list[Count] = []
    server_calls_before: Count = 0
    suspects: list[Count] = []
    folded_before: Count = 0
    async_refused_by: Name = ""
    lost_tools: list[str] = []


def _fits(shape: type[BaseModel]) -> AfterValidator:
    """The value is kept as it is, once it is known to have this shape or to be empty."""

    def checked(value: Json) -> Json:
        if value:
            shape.model_validate(value)
        return value

    return AfterValidator(checked)


Blocks = list[Annotated[Json, AfterValidator(_checked_block)]]
_BLOCKS: TypeAdapter[Any] = TypeAdapter(Blocks)
ADDED_BLOCKS: TypeAdapter[Any] = TypeAdapter(dict[Annotated[str, Field(pattern="^[0-9]{1,9}$")], Blocks])


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid")
    references: ClassVar[dict[str, str]] = {}  # A field, and the list that it is an index into.
    stored_as: ClassVar[dict[str, str]] = {}  # A reference that its model has under another name.


class ConversationRecord(Record):
    references = {"leaf": "messages"}
    title: Name
    is_renamed: bool
    is_pinned: bool
    leaf: Count | None
    created_at: AwareDatetime
    updated_at: AwareDatetime


class MessageRecord(Record):
    references = {"parent": "messages"}
    parent: Count | None
    kind: Message.Kind
    state: Message.State
    client_id: UUID | None
    created_at: AwareDatetime | None
    model: Name
    options: Annotated[Json, _fits(OptionsRecord)]
    assistant: Count | None = None
    new_assistant: Annotated[str, Field(max_length=100)] = ""
    notice: Annotated[Json, _fits(NoticeRecord)] = {}
    withheld: list[Count]
    blocks: Blocks


class RunRecord(Record):
    references = {"last_message": "messages"}
    stored_as = {"last_message": "head"}
    state: Run.State
    options: Annotated[Json, Field(min_length=1), _fits(OptionsRecord)]
    steps: Count
    reason: Code
    detail: str
    last_message: Count | None
    started_at: AwareDatetime
    ended_at: AwareDatetime | None


class ToolRecord(BaseModel):
    name: str


class PromptRecord(Record):
    system: str
    tools: list[Annotated[Json, Field(min_length=1), _fits(ToolRecord)]]


class ModelCallRecord(Record):
    references = {"run": "runs", "leaf": "messages", "response": "messages", "prompt": "prompts"}
    run: Count
    leaf: Count
    response: Count
    prompt: Count
    provider: Literal["anthropic", "bedrock", "bedrock-mantle", "vertex"]
    model: Name
    parameters: Json
    omissions: Annotated[Json, _fits(OmissionsRecord)]
    body_hash: Annotated[str, Field(max_length=64)]
    request_id: Name
    usage: Json
    input_tokens: Count
    cached_tokens: Count
    output_tokens: Count
    cost: Annotated[Decimal, Field(ge=0, max_digits=15, decimal_places=9)] | None
    is_estimated: bool = False
    stop_reason: Annotated[str, Field(max_length=100)]
    details: Json
    failure: Code
    error: str
    blamed_depth: Count | None
    started_at: AwareDatetime
    first_token_at: AwareDatetime | None
    ended_at: AwareDatetime | None


class AnswerRecord(BaseModel, extra="forbid"):
    server: str
    question: str
    answer: str


class SourceRecord(BaseModel, strict=True, extra="forbid"):
    title: str
    url: str
    start: Count
    end: Count


class ToolCallRecord(Record):
    references = {"run": "runs", "message": "messages"}
    run: Count | None
    message: Count
    index: Count
    tool_use_id: Annotated[str, Field(max_length=255)]
    name: Annotated[str, Field(max_length=128)]
    state: ToolCall.State
    by_server: bool
    read_only: bool
    origin: ToolCall.Origin | Literal[""]
    decided_by: Annotated[str, Field(max_length=150)]
    decided_at: AwareDatetime | None
    created_at: AwareDatetime | None
    started_at: AwareDatetime | None
    ended_at: AwareDatetime | None
    background_at: AwareDatetime | None = None
    ended_late: bool = False
    is_async: bool = False
    is_delegated: bool = False
    is_question: bool = False
    answers: list[Annotated[Json, Field(min_length=1), _fits(AnswerRecord)]] = []
    ahead_until: AwareDatetime | None = None
    seconds: Annotated[float, Field(ge=0, lt=1e9)] | None
    sent_size: Count | None
    input: str
    result: str
    images: Blocks
    outputs: Outputs = []
    sources: list[Annotated[Json, Field(min_length=1), _fits(SourceRecord)]] = []
    traceback: str


class Contents(Record):
    """Of one conversation."""

    conversation: ConversationRecord
    messages: list[MessageRecord]
    tool_calls: list[ToolCallRecord]
    results: list[tuple[Count, Count]]  # A results message, and an execution that it answers with.
    runs: list[RunRecord]
    prompts: list[PromptRecord]
    model_calls: list[ModelCallRecord]


class SubAgentRecord(Contents):
    call: Count  # An index into its parent's `tool_calls`.


class Document(Contents):
    format: Literal["tooltrail"]
    version: Literal[1]
    sub_agents: list[SubAgentRecord] = []
    files: list[Base64Bytes]
