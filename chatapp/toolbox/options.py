"""What the sender of a message chose for the run that answers it, and what there is to choose from."""

from dataclasses import dataclass, field
from functools import cache
from uuid import UUID
from zoneinfo import available_timezones

from django.conf import settings
from django.utils import translation

from chatapp.claude import capabilities, client, demo
from chatapp.claude.blocks import Json
from chatapp.claude.providers import DEMO, PROVIDERS, Provider
from chatapp.conf import config
from chatapp.models import Assistant, Run, SharedValue

TIME_ZONE_COOKIE = "tooltrail_time_zone"  # The page sets it.


@dataclass(frozen=True)
class Options:
    model: str
    time_zone: str = "UTC"
    language: str = "en"
    assistant: int | None = None
    tools_off: list[str] = field(default_factory=list)
    parallel: bool = True
    steer: bool = False  # The message joins a run that is under way at its next step.
    long_cache: bool = False  # A person is chatting, and may pause for longer than the usual cache lasts.
    is_sub_agent: bool = False
    effort: str = ""  # If blank, its assistant's.
    chosen_model: str = ""  # It outlasts a demo's run. If blank, later runs follow their assistant's model.

    @classmethod
    def of(cls, run: Run) -> "Options":
        return cls.read(run.options)

    @classmethod
    def read(cls, stored: Json) -> "Options":
        """Earlier releases also stored `summarize`."""
        return cls(**{name: value for name, value in stored.items() if name != "summarize"})

    @property
    def provider(self) -> Provider:
        return provider_of(self.model)

    def load_assistant(self) -> Assistant:
        if self.assistant and self.provider.follows_assistants:
            return Assistant.objects.get(pk=self.assistant)
        return Assistant()


def provider() -> Provider:
    return PROVIDERS[config().provider]


def provider_of(model: str) -> Provider:
    return DEMO if model == demo.MODEL else provider()


def has_credentials() -> bool:
    return client.has_credentials(provider())


def server_has_credentials() -> bool:
    """For cron or a worker, whose environment may lack the key that the server has. True if unknown."""
    return bool(SharedValue.get("has-credentials", True))


def note_server_credentials() -> None:
    SharedValue.put("has-credentials", has_credentials())


def api_for(chosen: Options, claude: client.Claude) -> client.ModelApi:
    """Claude, or else the demo in the sender's language."""
    if chosen.provider is DEMO:
        return demo.Demo(translation.override(chosen.language)(translation.gettext))
    return claude


def default_model(assistant: Assistant) -> str:
    return assistant.model or config().model


def model_kept(last: Options | None, assistant: Assistant) -> str:
    """The model that the user chose for a conversation's last run, if it still applies. Otherwise blank."""
    if last and last.chosen_model and last.assistant == assistant.pk:
        if last.chosen_model not in models_for(assistant):
            return ""
        return last.chosen_model
    return ""


def effort_kept(last: Options | None, assistant: Assistant) -> str:
    return last.effort if last and last.assistant == assistant.pk else ""


def models_for(assistant: Assistant) -> dict[str, capabilities.Model]:
    """What a user may choose from, the default first. Nothing here waits for the API."""
    listed = SharedValue.get(_models_key(), {})
    ids = [default_model(assistant), *(config().models or listed)]
    return {id_: capabilities.from_api(id_, listed.get(id_, {})) for id_ in ids}


def model_named(id_: str) -> capabilities.Model:
    return capabilities.from_api(id_, SharedValue.get(_models_key(), {}).get(id_, {}))


def remember_models(models: list[capabilities.Model]) -> None:
    brief = {
        model.id: {
            "display_name": model.name,
            "max_input_tokens": model.context_tokens,
            "capabilities": {"effort": {effort: {"supported": True} for effort in model.efforts}},
        }
        for model in models
    }
    SharedValue.put(_models_key(), brief)


def _models_key() -> str:
    return f"models:{config().provider}"


def known_time_zone(name: str | None) -> str:
    return name if name and name in _time_zones() else settings.TIME_ZONE


_time_zones = cache(available_timezones)


def last_chosen(conversation_id: UUID) -> Options | None:
    """What the user chose for the conversation's last run. A comparison's options are not their choice."""
    run = Run.objects.filter(conversation=conversation_id, returns_to=None).order_by("pk").last()
    return Options.of(run) if run else None
