"""The prompt, tools and model that a recorded turn is put to."""

from dataclasses import dataclass, field, replace

from chatapp.claude.blocks import Json
from chatapp.models import Assistant, CatalogTool
from chatapp.replay.recording import RecordedTurn
from chatapp.toolbox import permissions, system_prompt
from chatapp.toolbox.options import Options, default_model


@dataclass(frozen=True)
class Setup:
    """An assistant as a replay needs it. It may be one that isn't saved."""

    name: str
    model: str
    system: str = ""
    effort: str = ""
    tools: frozenset[str] | None = None  # None stands for all.
    shows_details: bool = True

    @classmethod
    def of(cls, assistant: Assistant) -> "Setup":
        names = None if assistant.has_all_tools else frozenset(tool.name for tool in assistant.tools.all())
        model = default_model(assistant)
        return cls(assistant.name, model, assistant.system, assistant.effort, names, assistant.shows_details)

    @classmethod
    def of_draft(cls, draft: Json) -> "Setup":
        """From the values of an assistant's form."""
        chosen = CatalogTool.objects.filter(pk__in=draft["tools"]).values_list("name", flat=True)
        names = None if draft["has_all_tools"] else frozenset(chosen)
        model = default_model(Assistant(model=draft["model"]))
        return cls(draft["name"], model, draft["system"], draft["effort"], names, draft["shows_details"])


@dataclass(frozen=True)
class _Unsaved(Options):
    draft: Assistant = field(default_factory=Assistant)

    def load_assistant(self) -> Assistant:
        return self.draft


def assistant_of(turn: RecordedTurn) -> Assistant | None:
    """The one that answered it, unless that is the built-in one or isn't here."""
    found = Assistant.objects.filter(pk=turn.options.assistant or 0).first()
    if found and turn.is_imported:  # The id counts only if that assistant has had the recorded prompt.
        prompts = [found.system, *found.earlier_prompts.values_list("system", flat=True)]
        return (
            found if _recorded_system(turn) in [each or system_prompt.BUILT_IN for each in prompts] else None
        )
    return found


def setup_for(turn: RecordedTurn) -> Setup:
    """An assistant that isn't here, as in CI, keeps its recorded prompt and choice of tools."""
    if assistant := assistant_of(turn):
        return Setup.of(assistant)
    if not turn.options.assistant:
        return Setup.of(Assistant.default())
    last = turn.model_calls[-1]
    effort = last.parameters.get("output_config", {}).get("effort", "")
    names = frozenset(tool["name"] for tool in last.prompt.tools)
    return Setup("the recorded prompt", default_model(Assistant()), _recorded_system(turn), effort, names)


def toolbox(
    turn: RecordedTurn, setup: Setup, servers: permissions.Servers = permissions.NO_SERVERS
) -> permissions.Toolbox:
    """What the user chose stays as recorded: the tools that they turned off, and their own instructions.

    Anthropic's tools are left out, because offering one lets it run.
    """
    off = turn.options.tools_off
    draft = Assistant(system=setup.system, effort=setup.effort, shows_details=setup.shows_details)
    if setup.tools is not None:
        draft.shows_details = False  # So it starts from every tool, those of hidden traces too.
        off = [*off, *CatalogTool.objects.exclude(name__in=setup.tools).values_list("name", flat=True)]
    options = _Unsaved(setup.model, tools_off=off, draft=draft)
    box = permissions.for_options(options, turn.owner.pk if turn.owner else 0, turn.attached, servers)
    personal = system_prompt.taken_apart(turn.model_calls[-1].prompt.system)[1] if turn.model_calls else ""
    return replace(box, system=box.system + personal, server_tools={})


def _recorded_system(turn: RecordedTurn) -> str:
    """The assistant's own part."""
    return system_prompt.taken_apart(turn.model_calls[-1].prompt.system)[0]
