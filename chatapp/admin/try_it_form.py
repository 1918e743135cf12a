"""A form made from a tool's input schema."""

import json
from typing import Any

from django import forms
from django.utils.translation import gettext as _

from chatapp.claude.blocks import Json, cleaned
from tools.json_values import as_object, objects_in


class JSONField(forms.JSONField):
    """It shows what was typed. Django's would show a blank field as `null`, which is then sent."""

    def bound_data(self, data: Any, initial: Any) -> Any:
        return data

    def prepare_value(self, value: Any) -> Any:
        return value


class InputForm(forms.Form):
    """Text is typed as it is, and everything else as JSON. The tool's own validation has the last word."""

    def __init__(self, schema: Json, data: Any) -> None:
        super().__init__(data, prefix="input")
        self._required = schema.get("required", [])
        for name, described in schema.get("properties", {}).items():
            described = as_object(described)
            types = [each.get("type") for each in objects_in(described.get("anyOf", [described]))]
            is_text = [kind for kind in types if kind != "null"] == ["string"]
            notes = [described.get("description")]
            if not is_text:
                notes.append(_("As JSON."))
            if "enum" in described or "default" in described:
                notes.append(json.dumps({k: described[k] for k in ("enum", "default") if k in described}))
            field = forms.CharField(strip=False) if is_text else JSONField()
            field.label = name
            field.required = False
            field.widget = forms.Textarea({"rows": 2, "cols": 80})
            field.help_text = " ".join(str(note) for note in notes if note)
            self.fields[name] = field

    def input(self) -> Json:
        given = {
            name: value.replace("\r\n", "\n") if isinstance(value, str) else value
            for name, value in self.cleaned_data.items()
            if self[name].data or (value == "" and name in self._required)
        }
        return dict(cleaned(given))
