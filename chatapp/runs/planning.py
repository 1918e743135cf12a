"""Deciding what the next request holds, and what it must leave out. Planning writes nothing."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace

from chatapp.claude import async_calls, capabilities, citations, compaction, media, request, tool_search
from chatapp.claude.blocks import HistoryMessage, Json, blocks_of, call_ids, to_json
from chatapp.claude.compaction import SummaryRequest
from chatapp.claude.container import TOOL as CODE_EXECUTION
from chatapp.claude.container import Container, key_of
from chatapp.claude.failures import Cause, Failure
from chatapp.claude.history import Omissions
from chatapp.conf import config
from chatapp.models import Branch, ModelCall, Prompt
from chatapp.runs import inheriting, late_results, situation, summary_requests
from chatapp.runs.spending import CHARACTERS_PER_TOKEN
from chatapp.toolbox import permissions
from chatapp.toolbox.options import Options, provider

# Bedrock refuses a history that holds calls unless the request defines some tool.
_PLACEHOLDER = {
    "name": "none",
    "description": "All tools are switched off.",
    "input_schema": {"type": "object"},
}


@dataclass(frozen=True)
class Plan:
    model: str
    system: str
    tools: list[Json]
    prompt_hash: str
    parameters: Json
    omissions: Omissions
    leaves_more_out: bool  # Whether the messages left out differ from those of the request before.
    request: request.Encoded
    body_hash: str
    branch: list[HistoryMessage]  # Before any omission.
    sent: list[HistoryMessage]  # As in the body, but with files only named.
    taken_ids: set[str]
    early_tools: frozenset[str]
    async_tools: frozenset[str]  # The background tools and `wait`, if the request declares that.
    container: Container  # As this request has it.
    to_upload: list[Json]  # Attachments that the container needs. Upload them, and plan again.
    context: summary_requests.Context
    summary: SummaryRequest | None  # If it asks for one, and not for the next step.

    def tokens_about(self) -> int:
        return tokens_about(self.system, self.tools, self.sent)

    def prompt_tokens(self) -> int:
        return tokens_about(self.system, self.tools, [])

    def depth_named_by(self, failure: Failure) -> int | None:
        """The message that the API's error names. One that is only a note by now can't be the cause."""
        if failure.cause == Cause.TOOL or failure.index is None or failure.index >= len(self.sent):
            return None
        if self.summary and self.summary.flat_room is not None:
            return None
        depth = self.sent[failure.index].depth
        if depth in self.omissions.refused:
            return None
        return depth


def plan(
    branch: Branch,
    options: Options,
    model: capabilities.Model,
    wants_summary: bool = False,
    uploaded: Mapping[str, str] = {},
) -> Plan:
    """`uploaded` has the ids of the files that were uploaded for the container just now."""
    whole = branch.history()
    ids = call_ids(blocks_of(whole))
    previous = ModelCall.objects.all().latest_on(whole)
    current = inheriting.in_context(whole, previous)
    threshold = options.load_assistant().compact_at
    context = summary_requests.measure(current, previous, model.context_tokens, threshold)
    may_summarize = options.provider.follows_assistants and (wants_summary or context.may_be_full)
    read = whole
    if may_summarize:  # That request has the tools of the one before it, or it would miss the cache.
        last_response = max((each.depth for each in whole if each.model), default=0)
        read = whole[:last_response]
    box = permissions.for_request(options, branch.conversation.owner, permissions.readers_for(read))
    is_async = box.wants_async and model.async_tools
    has_too_much_to_cite = inheriting.has_too_much_to_cite(previous)
    if has_too_much_to_cite:
        model = replace(model, citations=False)
    prompt, parameters = setup(box, options, model, is_async, has_calls=bool(ids))
    if has_too_much_to_cite:
        parameters["citations"] = citations.TOO_MANY
    if config().cache_diagnostics and options.provider.explains_cache_misses:
        parameters |= inheriting.cache_diagnostics(whole[-1], previous)
    if options.provider.follows_assistants:
        parameters |= inheriting.about(branch.conversation.about, previous)

    container = Container()
    omitted_before = Omissions()
    if previous:
        container = Container(**previous.container)
        omitted_before = Omissions(**previous.omissions)
    to_upload = []
    if any(tool["name"] == CODE_EXECUTION and "input_schema" not in tool for tool in prompt.tools):
        to_upload = [source for source in container.lacks(whole) if key_of(source) not in container.file_ids]
        container = container.given(whole, uploaded)
        if container.id:
            parameters["container"] = container.id
        if container.added:
            parameters["added_blocks"] = container.added

    early_tools = set()
    if options.parallel:
        early_tools = {name for name, tool in box.tools.items() if tool.may_start_early}
    async_tools = set()
    if is_async:
        async_tools = {async_calls.WAIT, *(name for name, tool in box.tools.items() if tool.background)}

    # The request is built as it will be rebuilt: by a ModelCall.
    draft = ModelCall(conversation=branch.conversation, prompt=prompt, parameters=parameters)
    omissions = inheriting.omissions(whole, previous, draft, box.tools if is_async else ())
    draft.omissions = asdict(omissions)
    sent = draft.history(current)
    parameters |= late_results.parameters(branch, whole, sent, previous)
    if options.provider.follows_assistants:
        parameters |= situation.parameters(branch.conversation.owner, options.time_zone, sent, previous)
    parameters["cache_marks"] = request.cache_marks(sent)
    summary = None
    if may_summarize:
        prompt_tokens = tokens_about(prompt.system, prompt.tools, [])
        summary = summary_requests.request_for(sent, context, previous, prompt_tokens, wants_summary)
    if summary:
        parameters["summary"] = asdict(summary)
    encoded = provider().encode(draft.body(sent))
    return Plan(
        model=model.id,
        system=prompt.system,
        tools=prompt.tools,
        prompt_hash=prompt.hash,
        parameters=parameters,
        omissions=omissions,
        leaves_more_out=(
            omissions.refused != omitted_before.refused or omissions.declined != omitted_before.declined
        ),
        request=encoded,
        body_hash=encoded.digest,
        branch=whole,
        sent=sent,
        taken_ids=ids,
        container=container,
        to_upload=to_upload,
        early_tools=frozenset(early_tools),
        async_tools=frozenset(async_tools),
        context=context,
        summary=summary,
    )


def setup(
    box: permissions.Toolbox, options: Options, model: capabilities.Model, is_async: bool, has_calls: bool
) -> tuple[Prompt, Json]:
    cites = model.citations and config().citations
    prompt = box.prompt(model.lacks_tools, is_async, cites)
    if config().tool_search and provider().searches_tools and model.generation >= (4, 5):
        prompt = _with_search(prompt, box)
    parameters = model.parameters(config().max_tokens, options.effort or box.effort)
    parameters["citations"] = citations.ON if cites else citations.OFF
    if options.long_cache and model.generation >= (4, 5):
        parameters["cache_control"] = request.LONG_CACHE
    if has_calls and not prompt.tools:
        prompt = Prompt.of(prompt.system, [_PLACEHOLDER])
        parameters["tool_choice"] = {"type": "none"}
    elif prompt.tools and not options.parallel:
        parameters["tool_choice"] = {"type": "auto", "disable_parallel_tool_use": True}
    if version := provider().version_for(model):
        parameters["anthropic_version"] = version
    return prompt, parameters


def _with_search(prompt: Prompt, box: permissions.Toolbox) -> Prompt:
    """Python tools stay loaded as far as they fit, first those that Claude wouldn't think to search for."""
    local = [name for name, tool in box.tools.items() if not tool.is_remote]
    local.sort(key=lambda name: (name not in ("ask_user", media.READER, compaction.READER), name))
    system, tools = tool_search.offer(prompt.system, prompt.tools, local)
    if tools is prompt.tools:
        return prompt
    return Prompt.of(system, tools)


def tokens_about(system: str, tools: list[Json], sent: list[HistoryMessage]) -> int:
    """For when the API reports none. An image or a page is about 1,500 tokens, whatever its bytes."""
    blocks = blocks_of(sent)
    files = list(media.sources_in(blocks))
    text = len(to_json([system, [tool for tool in tools if not tool.get("defer_loading")], blocks]))
    text += sum(each["size"] for each in files if each["media_type"] == media.TEXT)
    pictures = sum(each["pages"] or 1 for each in files if each["media_type"] != media.TEXT)
    return text // CHARACTERS_PER_TOKEN + compaction.TOKENS_FOR_A_PAGE * pictures
