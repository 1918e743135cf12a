"""An assistant's form, the check of its model, and what differs between two sets of its values."""

import difflib
from typing import Any

from asgiref.sync import async_to_sync
from django import forms
from django.utils.translation import gettext as _

from chatapp.admin.conflicts import ConflictForm
from chatapp.claude import demo
from chatapp.claude.blocks import Json
from chatapp.claude.client import Claude, SetupError
from chatapp.conf import config
from chatapp.models import Assistant, CatalogTool
from chatapp.toolbox import options, system_prompt


class AssistantForm(ConflictForm):
    # The admin makes a subclass for each request, and sets these on it.
    offered: Json = {}  # Values to show in place of the saved ones.
    served: dict[str, bool | None] = {}  # What `is_served` says of each model that is new here.
    refusal = ""  # Why Try failed. As an error, it keeps the admin from saving the form instead.

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.offered:
            self.based_on = {**self.initial, **self.based_on}
        self.initial = {**self.initial, **self.offered}

    def clean_model(self) -> str:
        return self._checked(self.cleaned_data["model"])

    def clean_sub_agent_model(self) -> str:
        return self._checked(self.cleaned_data["sub_agent_model"])

    def _checked(self, model: str) -> str:
        if self.served.get(model) is False:
            alike = difflib.get_close_matches(model, options.models_for(Assistant()), n=1)
            message = _("The API has no model %s.") % model
            if alike:
                message += " " + _("Did you mean %s?") % alike[0]
            raise forms.ValidationError(message)
        return model

    def clean(self) -> None:
        super().clean()
        if self.cleaned_data.get("tools"):
            if self.cleaned_data.get("has_all_tools") and "has_all_tools" in self.changed_data:
                self.add_error("has_all_tools", _("Remove the chosen tools too, or untick this."))
            self.cleaned_data["has_all_tools"] = False
        if self.refusal:
            raise forms.ValidationError(self.refusal)


def is_served(model: str) -> bool | None:
    """None if the provider doesn't say. What the operator has named is taken on trust."""

    async def ask() -> bool | None:
        claude = Claude(options.provider())
        try:
            return await claude.serves(model)
        finally:
            await claude.close()

    if model in ("", demo.MODEL, config().model, *config().models):
        return True
    try:
        if not options.has_credentials():
            return None
        return async_to_sync(ask)()
    except SetupError:
        return None


def as_json(values: Json) -> Json:
    dollars = values["max_dollars"]
    return {**values, "tools": [tool.pk for tool in values["tools"]], "max_dollars": dollars and str(dollars)}


def difference(before: Json, after: Json) -> list[tuple[str, str]]:
    """Lines of a diff, each after its sign: "-", "+", " ", or "@" where lines are left out."""
    lines = list(difflib.unified_diff(_lines(before), _lines(after), lineterm=""))[3:]
    return [(line[0], "…" if line[0] == "@" else line[1:]) for line in lines]


def _lines(values: Json) -> list[str]:
    lines = [f"{_('model')}: {values['model'] or config().model}"]
    if values.get("sub_agent_model"):
        lines.append(
            f"{Assistant._meta.get_field('sub_agent_model').verbose_name}: {values['sub_agent_model']}"
        )
    if values["effort"]:
        lines.append(f"{_('effort')}: {values['effort']}")
    if not values.get("has_all_tools", True):
        names = CatalogTool.objects.filter(pk__in=values["tools"]).values_list("name", flat=True)
        lines.append(f"{_('only these tools')}: {', '.join(names)}")
    return [*lines, "", *(values["system"] or system_prompt.BUILT_IN).splitlines()]
