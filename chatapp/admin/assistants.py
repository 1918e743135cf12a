"""Assistants in the admin, with their earlier prompts."""

from typing import Any, cast
from urllib.parse import urlsplit

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import F
from django.forms import model_to_dict
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, path
from django.utils.translation import gettext as _

from chatapp import users
from chatapp.admin.assistant_form import AssistantForm, as_json, difference, is_served
from chatapp.admin.base import ChoosingAdmin, admin_page, site
from chatapp.admin.checks import may_check
from chatapp.admin.conflicts import EditableAdmin
from chatapp.claude.blocks import Json
from chatapp.models import Assistant, Check, Conversation, EarlierPrompt, Trial
from chatapp.render.http import admin_url, number_in
from chatapp.replay import trials
from chatapp.users import User

MODEL_FIELDS = ("model", "sub_agent_model")


@admin.register(Assistant, site=site)
class AssistantAdmin(ChoosingAdmin, EditableAdmin):
    form = AssistantForm
    list_display = ("name", "is_active", "is_default", "model", "effort", "shows_details")

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.prompts_view)
        return [path("<int:pk>/prompts/", view, name="chatapp_assistant_prompts"), *super().get_urls()]

    def changeform_view(
        self, request: Any, object_id: str | None = None, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        """The slow work comes before Django's transaction, in which SQLite lets nobody else write."""
        if object_id:
            saved = self.get_object(request, object_id)
            may_save = saved is not None and self.has_change_permission(request)
        else:
            saved = None
            may_save = self.has_add_permission(request)
        if request.method == "POST" and may_save:
            models = {request.POST.get(name, "").strip() for name in MODEL_FIELDS}
            known = {getattr(saved, name, "") for name in MODEL_FIELDS}
            request.served = {model: is_served(model) for model in models - known}
            if "_try" in request.POST:
                response = self._try(request, saved)
                if response:
                    return response
        if saved:
            found = Check.of(saved.pk, saved.is_default)
        else:
            found = Check.of(None, is_default=True)
        context = {"may_check": may_check(request), "check_count": found.count(), **(extra_context or {})}
        response = super().changeform_view(request, object_id, form_url, context)
        if response.has_header("Location"):
            response["Location"] = _without_offer(response["Location"])
        return response

    def _try(self, request: Any, saved: Assistant | None) -> HttpResponse | None:
        """None if the form is to be shown again, with what is wrong. Nothing of it is saved."""
        if not may_check(request):
            raise PermissionDenied
        before = as_json(model_to_dict(saved or Assistant.default()))
        form = self.get_form(request, saved)(request.POST, instance=saved)
        try:
            if form.is_valid():
                trial = trials.prepare(cast(User, request.user), saved, before, as_json(form.cleaned_data))
                return redirect(admin_url("chatapp_trial_change", trial.pk))
            request.why_untried = _("Nothing was tried or saved.")
        except trials.Unfit as error:
            request.why_untried = str(error)
        return None

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form: Any = super().get_form(request, obj, change, **kwargs)
        form.served = getattr(request, "served", {})
        form.refusal = getattr(request, "why_untried", "")
        if request.method == "GET":
            form.offered, form.based_on = _offered(request, obj)
        return form

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponse:
        if context["adminform"].form.offered:
            messages.warning(request, _("The form holds values that aren't saved yet."))
        return super().render_change_form(request, context, *args, **kwargs)

    def save_model(self, request: HttpRequest, obj: Assistant, form: Any, change: bool) -> None:
        stored = Assistant.objects.select_for_update().filter(pk=obj.pk).values(*EarlierPrompt.FIELDS).first()
        super().save_model(request, obj, form, change)
        if stored and any(
            was.splitlines() != getattr(obj, name).splitlines() for name, was in stored.items()
        ):
            obj.earlier_prompts.create(**stored, replaced_by=users.name_for_a_record(request.user))
        for model, is_there in form.served.items():
            if is_there is None:
                warning = _("The provider lists no models, so the id %s could not be checked.")
                messages.warning(request, warning % model)
        if {"shows_details", "shows_sources"} & set(form.changed_data):  # Open tabs must render all anew.
            used_in = Conversation.objects.filter(assistant_uses__assistant=obj)
            used_in.update(revision=F("revision") + 1, branched_at_revision=F("revision") + 1)

    def prompts_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        assistant = get_object_or_404(Assistant, pk=pk)
        earlier = list(assistant.earlier_prompts.all())
        values = [model_to_dict(each, EarlierPrompt.FIELDS) for each in (assistant, *earlier)]
        context = {
            "title": _("Earlier prompts of %s") % assistant,
            "assistant": assistant,
            "changes": [(each, difference(values[n + 1], values[n])) for n, each in enumerate(earlier)],
        }
        return admin_page(request, "admin/chatapp/assistant/prompts.html", context)


def _without_offer(address: str) -> str:
    """Django keeps the query after a save, and its values would be shown in place of those just saved."""
    parts = urlsplit(address)
    query = QueryDict(parts.query, mutable=True)
    for name in "earlier", "trial":
        query.pop(name, None)
    return parts._replace(query=query.urlencode()).geturl()


def _offered(request: HttpRequest, assistant: Assistant | None) -> tuple[Json, Json]:
    """The values of `?earlier=` or `?trial=`, for the form to start from, and what was stored at a trial."""
    earlier = number_in(request.GET.get("earlier"))
    if earlier:
        found = get_object_or_404(EarlierPrompt, pk=earlier, assistant=assistant)
        return model_to_dict(found, EarlierPrompt.FIELDS), {}
    trial = number_in(request.GET.get("trial"))
    if trial and may_check(request):
        tried = get_object_or_404(Trial, pk=trial, assistant=assistant)
        return tried.draft, tried.saved
    return {}, {}
