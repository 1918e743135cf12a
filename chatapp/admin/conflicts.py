"""A form that was opened before somebody else's change shows a conflict, and doesn't undo the change.

Each field is posted with a fingerprint of the stored value that its page showed. So no model needs a version,
and a change counts however it was made.
"""

import hashlib
import re
from collections import defaultdict
from typing import TYPE_CHECKING, Any

from django import forms
from django.db import transaction
from django.http import HttpRequest, HttpResponse, QueryDict
from django.utils.functional import cached_property
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _

from chatapp.admin.base import ModelAdmin
from chatapp.db.transactions import locked, writing

if TYPE_CHECKING:
    ModelForm = forms.ModelForm[Any]
else:
    ModelForm = forms.ModelForm

Row = dict[str, list[str]]  # An inline form's posted values, by field.


class SeenField(forms.BoundField):
    """Compares three values: the one that the page showed, the one that is posted, and the stored one."""

    form: "ConflictForm"

    def __str__(self) -> SafeString:
        return format_html("{}{}", super().__str__(), self.seen_input())

    def seen_input(self) -> str:
        """A page that answers a post has shown its conflicts, so saving it again goes through."""
        if self.field.disabled or self.is_hidden:
            return ""
        shown = self._as_data(self.form.based_on.get(self.name, self.initial))
        html = '<input type="hidden" name="{}-seen" value="{}">'
        return format_html(html, self.html_name, _fingerprint(shown))

    @property
    def data(self) -> Any:
        """A field that the admin left alone takes the newer value."""
        if self.is_in_conflict and not self.is_edited:
            return self._as_data(self.initial)
        return super().data

    @cached_property
    def is_in_conflict(self) -> bool:
        if self.is_hidden or self.form.is_new or not self.form.is_bound:
            return False
        if self.seen == _fingerprint(self._as_data(self.initial)):
            return False
        return self.field.has_changed(self.initial, super().data)  # Not if both made the same change.

    @property
    def is_edited(self) -> bool:
        return _fingerprint(super().data) != self.seen

    @property
    def stored_in_words(self) -> str:
        if isinstance(self.field, forms.BooleanField):
            return _("Yes") if self.initial else _("No")
        if isinstance(self.field, forms.ModelMultipleChoiceField):
            return ", ".join(map(str, self.initial)) or _("nothing")
        if self.initial in self.field.empty_values:
            return _("nothing")
        if isinstance(self.field, forms.ChoiceField):
            return str(dict(self.field.choices).get(self.initial, self.initial))  # type: ignore[arg-type]
        return str(self.field.prepare_value(self.initial))

    @property
    def seen(self) -> str | None:
        return self.form.data.get(f"{self.html_name}-seen")

    def _as_data(self, value: Any) -> Any:
        """As if it had been posted."""
        value = self.field.prepare_value(value)
        if isinstance(self.field.widget, forms.MultiWidget):
            return self.field.widget.decompress(value)
        if isinstance(self.field.widget, forms.CheckboxInput):
            return bool(value)
        if isinstance(self.field, forms.ModelMultipleChoiceField):
            return value or []
        return value


class ConflictForm(ModelForm):
    bound_field_class = SeenField

    is_list_row = False
    based_on: dict[str, Any] = {}  # For a form that opens with unsaved values: the stored ones behind them.

    @property
    def is_new(self) -> bool:
        """An empty inline is not: somebody may have deleted the row that its page showed."""
        return self.instance.pk is None and not self.prefix

    def full_clean(self) -> None:
        super().full_clean()
        conflicts = [field for field in self if isinstance(field, SeenField) and field.is_in_conflict]
        if self.is_list_row:  # A list is saved as a whole, though the admin meant only some of its rows.
            conflicts = [field for field in conflicts if field.is_edited]
        if not conflicts:
            return
        self.cleaned_data.pop("DELETE", None)  # A formset overlooks the errors of a row that is to go.
        words = _(
            "Conflict: somebody changed these fields after you opened the page: %s. "
            "Nothing was saved, and what you entered is kept. Check them, and save again."
        )
        self.add_error(None, words % ", ".join(f"“{field.label}”" for field in conflicts))
        for field in conflicts:
            if field.is_edited:
                words = _("Saving again replaces their value with yours. Theirs is: %s")
            else:
                words = _("This now shows their value: %s")
            self.add_error(field.name, words % field.stored_in_words)


class EditableAdmin(ModelAdmin):
    """For every model that can be changed. Its own form and those of its inlines must be ConflictForms."""

    form = ConflictForm

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Any:
        """Of two admins who save at once, the second waits here, and then sees the first one's change."""
        found = super().get_object(request, object_id, from_field)
        if found and request.method == "POST" and transaction.get_connection().in_atomic_block:
            return self._locked().filter(pk=found.pk).first()
        return found

    def get_changelist_form(self, request: HttpRequest, **kwargs: Any) -> Any:
        form: Any = super().get_changelist_form(request, form=self.form, **kwargs)
        form.is_list_row = True
        return form

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if not (self.list_editable and "_save" in request.POST):
            return super().changelist_view(request, extra_context)
        with writing():
            list(self._locked().values_list("pk"))
            response = super().changelist_view(request, extra_context)
        # Django would pair the posted forms with today's rows by position, though a row may have come since.
        changelist = getattr(response, "context_data", {}).get("cl")
        if changelist:
            changelist.result_list = [form.instance for form in changelist.formset]
        return response

    def get_formset_kwargs(self, request: HttpRequest, obj: Any, inline: Any, prefix: str) -> dict[str, Any]:
        arguments = super().get_formset_kwargs(request, obj, inline, prefix)
        if "data" in arguments and obj.pk:
            _match_stored_rows(request, obj, inline, prefix, arguments["data"])
        return arguments

    def _locked(self) -> Any:
        return locked(self.model._default_manager.order_by("pk"), no_key=True)


def _match_stored_rows(request: HttpRequest, parent: Any, inline: Any, prefix: str, data: QueryDict) -> None:
    """Django refuses for good a page whose inline has since gained or lost a row. So renumber its forms."""
    link = inline.get_formset(request, parent).fk
    id_name = inline.model._meta.pk.name
    stored = inline.get_queryset(request).filter(**{link.name: parent}).values_list("pk", flat=True)
    ids = [[str(pk)] for pk in stored]
    rows = _take_rows(data, prefix)
    kept = [row for row in rows if row.get(id_name) in ids]
    others = [{**row, id_name: [""]} for row in rows if row.get(id_name) not in ids]
    if link.unique and ids and others and not kept:  # Somebody added the one row that there can be.
        kept = [{**others[0], id_name: ids[0]}]
        others = []
    if not inline.has_add_permission(request, parent):
        others = []
    data[f"{prefix}-INITIAL_FORMS"] = str(len(kept))
    data[f"{prefix}-TOTAL_FORMS"] = str(len(kept) + len(others))
    for number, row in enumerate([*kept, *others]):
        for name, values in row.items():
            data.setlist(f"{prefix}-{number}-{name}", values)


def _take_rows(data: QueryDict, prefix: str) -> list[Row]:
    rows: dict[str, Row] = defaultdict(dict)
    for key, values in list(data.lists()):
        match = re.fullmatch(rf"{re.escape(prefix)}-(\d+)-(.+)", key)
        if match:
            rows[match[1]][match[2]] = values
            del data[key]
    return list(rows.values())


def _fingerprint(data: Any) -> str:
    return hashlib.sha256(_plain(data).encode()).hexdigest()[:16]


def _plain(data: Any) -> str:
    """Without what a browser changes in a value that nobody touched: line ends, and the order of choices."""
    if isinstance(data, list | tuple):
        return repr(sorted(map(_plain, data)))
    if data is None:
        return ""
    return "\n".join(str(data).strip().splitlines())
