"""Deciding what the next request holds, and what it must leave out. Planning writes nothing."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

from django.conf import settings

from chatapp.claude import async_calls, capabilities, media, request, tool_search
from chatapp.claude.blocks import HistoryMessage, Json, blocks_of, call_ids, to_json
from chatapp.claude.container import TOOL as CODE_EXECUTION
from chatapp.claude.container import Container, key_of
from chatapp.claude.failures import Cause, Failure
from chatapp.claude.history import Omissions
from chatapp.claude.stream import Response
from chatapp.models import Branch, ModelCall, Prompt
from chatapp.runs import inheriting, late_results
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
    # If the request tries a new one. That stays only if the API answers.
    replaced_container: Container | None
    to_upload: list[Json]  # Attachments that the container needs. Upload them, and plan again.
    drops_diagnostics: bool  # To see whether they are why the request before was refused.

    def tokens_about(self) -> int:
        return tokens_about(self.system, self.tools, self.sent)

    def may_blame_async(self, failure: Failure) -> bool:
        """Whether to ask once more without async tools. We don't know all of the API's rules for them."""
        if failure.cause == Cause.TOOL:
            return async_calls.WAIT_TOOL in self.tools[failure.index or 0 :][:1]
        return bool(self.async_tools) and failure.cause in (Cause.REFUSED, Cause.SETUP)

    def container_after(self, response: Response, failure: Failure | None) -> Container:
        """A new container that fails as the old one did shows nothing wrong with that, which then stays."""
        old = self.replaced_container
        if (
            old
            and not response.has_begun
            and (not failure or failure.may_pass or old.may_have_caused(failure))
        ):
            return old
        return self.container

    def depth_named_by(self, failure: Failure) -> int | None:
        """The message that the API's error names. One that is only a note by now can't be the cause."""
        if failure.cause == Cause.TOOL or failure.index is None or failure.index >= len(self.sent):
            return None
        depth = self.sent[failure.index].depth
        return None if depth in [*self.omissions.refused, *self.omissions.suspects] else depth


def plan(
    branch: Branch,
    options: Options,
    model: capabilities.Model,
    is_retry: bool = False,
    uploaded: Mapping[str, str] = {},
) -> Plan:
    """`is_retry` says that the run itself asks again, and not a person. `uploaded` has new files' ids."""
    whole = branch.history()
    ids = call_ids(blocks_of(whole))
    previous = ModelCall.objects.all().latest_on(whole)
    attached = media.sources_in(blocks_of(whole))
    box = permissions.for_request(options, branch.conversation.owner, attached)
    refused_by = inheriting.async_refused_by(previous, is_retry) if previous else ""
    is_async = box.wants_async and model.async_tools and refused_by != model.id and not options.summarize
    prompt, parameters = setup(box, options, model, is_async, has_calls=bool(ids))
    if options.provider.explains_cache_misses:
        parameters |= inheriting.cache_diagnostics(whole[-1], previous, model.id, is_retry)
    container, replaced = inheriting.container(previous, is_retry)
    to_upload = []
    if any(tool["name"] == CODE_EXECUTION and "input_schema" not in tool for tool in prompt.tools):
        to_upload = [source for source in container.lacks(whole) if key_of(source) not in container.file_ids]
        container = container.given(whole, uploaded)
        parameters |= {"container": container.id} if container.id else {}
        parameters |= {"added_blocks": container.added} if container.added else {}
    # The request is built as it will be rebuilt: by a ModelCall.
    draft = ModelCall(conversation=branch.conversation, prompt=prompt, parameters=parameters)
    omissions = inheriting.omissions(whole, previous, draft, box.tools if is_async else (), is_retry)
    draft.omissions = asdict(omissions)
    sent = draft.history(whole)
    parameters |= late_results.parameters(branch, sent, previous)
    parameters["cache_marks"] = request.cache_marks(sent)
    encoded = provider().encode(draft.body(sent))
    before = Omissions(**previous.omissions) if previous else Omissions()
    return Plan(
        model.id,
        prompt.system,
        prompt.tools,
        prompt.hash,
        parameters,
        omissions,
        leaves_more_out=(omissions.refused, omissions.declined) != (before.refused, before.declined),
        request=encoded,
        body_hash=encoded.digest,
        branch=whole,
        sent=sent,
        taken_ids=ids,
        container=container,
        replaced_container=replaced,
        to_upload=to_upload,
        drops_diagnostics=is_retry and inheriting.blamed(previous) == inheriting.Feature.DIAGNOSTICS,
        early_tools=frozenset(
            name for name, tool in box.tools.items() if tool.may_start_early and options.parallel
        ),
        async_tools=frozenset(
            [async_calls.WAIT, *(name for name, tool in box.tools.items() if tool.background)]
            if is_async
            else []
        ),
    )


def setup(
    box: permissions.Toolbox, options: Options, model: capabilities.Model, is_async: bool, has_calls: bool
) -> tuple[Prompt, Json]:
    prompt = box.prompt(model.lacks_tools, is_async)
    if provider().searches_tools and model.generation >= (4, 5) and model.id not in tool_search.paused:
        prompt = _with_search(prompt, box)
    parameters = model.parameters(settings.LIMITS.max_tokens, box.effort)
    if has_calls and not prompt.tools:
        prompt, parameters["tool_choice"] = Prompt.of(prompt.system, [_PLACEHOLDER]), {"type": "none"}
    elif prompt.tools and not options.parallel:
        parameters["tool_choice"] = {"type": "auto", "disable_parallel_tool_use": True}
    if version := provider().version_for(model):
        parameters["anthropic_version"] = version
    return prompt, parameters


def _with_search(prompt: Prompt, box: permissions.Toolbox) -> Prompt:
    """Python tools stay loaded as far as they fit, first those that Claude wouldn't think to search for."""
    local = [name for name, tool in box.tools.items() if not tool.is_remote]
    local.sort(key=lambda name: (name not in ("ask_user", media.READER), name))
    system, tools = tool_search.offer(prompt.system, prompt.tools, local)
    return prompt if tools is prompt.tools else Prompt.of(system, tools)


def tokens_about(system: str, tools: list[Json], sent: list[HistoryMessage]) -> int:
    """For when the API reports none. An image or a page is about 1,500 tokens, whatever its bytes."""
    blocks = blocks_of(sent)
    files = list(media.sources_in(blocks))
    text = len(to_json([system, [tool for tool in tools if not tool.get("defer_loading")], blocks]))
    text += sum(each["size"] for each in files if each["media_type"] == media.TEXT)
    pictures = sum(each["pages"] or 1 for each in files if each["media_type"] != media.TEXT)
    return text // CHARACTERS_PER_TOKEN + 1_500 * pictures
