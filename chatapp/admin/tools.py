"""The tool catalogue, and MCP servers' health."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import Count, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, path
from django.utils import timezone
from django.utils.html import format_html
from django.utils.http import urlencode
from django.utils.text import format_lazy
from django.utils.translation import gettext_lazy as _

from chatapp.admin import try_it_results
from chatapp.admin.base import ChoosingAdmin, LogAdmin, ModelAdmin, admin_page, preformatted, site
from chatapp.admin.conflicts import ConflictForm, EditableAdmin
from chatapp.admin.try_it_form import InputForm
from chatapp.claude.blocks import indented
from chatapp.models import CatalogTool, McpServer
from chatapp.render.access import user_of
from chatapp.render.http import admin_url
from chatapp.runs import approvals
from chatapp.server import runtime
from chatapp.toolbox import catalog, permissions
from tools import ToolContext
from tools.definition import as_offered

_CANT_ASK = _("Anthropic runs this tool within a response, so it can't wait to ask.")


class PolicyForm(ConflictForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if "policy" in self.fields:
            self.fields["policy"].widget.attrs["aria-label"] = f"{_('policy')}: {self.instance.name}"

    def clean_policy(self) -> str:
        if (
            self.cleaned_data["policy"] == CatalogTool.Policy.ASK
            and self.instance.source == CatalogTool.Source.ANTHROPIC
        ):
            raise forms.ValidationError(_CANT_ASK)
        return str(self.cleaned_data["policy"])

    def clean_approving_group(self) -> Any:
        group = self.cleaned_data["approving_group"]
        is_anthropics = self.instance.source == CatalogTool.Source.ANTHROPIC
        if group and is_anthropics:
            raise forms.ValidationError(_CANT_ASK)
        if group and self.instance.name == "ask_user" and catalog.is_builtin("ask_user"):
            raise forms.ValidationError(_("This tool only asks its user, so there is nothing to approve."))
        return group

    def clean(self) -> None:
        super().clean()
        if self.cleaned_data.get("groups"):
            if self.cleaned_data.get("for_everyone") and "for_everyone" in self.changed_data:
                self.add_error("for_everyone", _("Remove the chosen groups too, or untick this."))
            # Stored, so that deleting the last group doesn't open it to all.
            self.cleaned_data["for_everyone"] = False


def _policy_action(policy: str) -> Any:
    """The action that gives the selected tools this policy. Blank is each tool's default."""
    words = dict(CatalogTool.Policy.choices).get(policy, _("default"))

    @admin.action(description=format_lazy("{}: {}", _("Set the policy"), words), permissions=["change"])
    def action(model_admin: ModelAdmin, request: HttpRequest, rows: QuerySet[CatalogTool]) -> None:
        changed = 0
        for row in rows:
            if policy == CatalogTool.Policy.ASK and row.source == CatalogTool.Source.ANTHROPIC:
                model_admin.message_user(request, f"{_CANT_ASK} ({row.name})", messages.WARNING)
                continue
            changed += CatalogTool.objects.filter(pk=row.pk).update(policy=policy)
            model_admin.log_change(request, row, f"Set its policy to {policy or 'the default'}.")
        model_admin.message_user(request, _("Policies set: %d.") % changed)

    action.__name__ = f"set_{policy or 'default'}"
    return action


@admin.register(CatalogTool, site=site)
class CatalogToolAdmin(ChoosingAdmin, EditableAdmin):
    form = PolicyForm
    list_display = ("name", "where", "health", "default_policy", "policy", "for_everyone", "try_it")
    list_editable = ("policy",)
    actions = (*map(_policy_action, [*CatalogTool.Policy.values, ""]), "offer_again")
    list_filter = ("source", "server")
    list_select_related = ("server",)
    search_fields = ("name",)
    fields = (
        "where",
        "health",
        "default_policy",
        "policy",
        "read_only",
        "background",
        "for_everyone",
        "groups",
        "approving_group",
        "schema",
        "try_it",
    )

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        fields = ["where", "health", "default_policy", "schema", "try_it"]
        if obj is None or obj.source != CatalogTool.Source.MCP:  # The tool's code sets these.
            fields += ["read_only", "background"]
        return fields

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.try_view)
        return [
            path("<int:pk>/try/", view, name="chatapp_catalogtool_try"),
            path(
                "tried/<str:ticket>/<int:number>/<slug:part>/",
                self.admin_site.admin_view(self.tried_view),
                name="chatapp_catalogtool_tried",
            ),
            *super().get_urls(),
        ]

    def tried_view(self, request: HttpRequest, ticket: str, number: int, part: str) -> HttpResponse:
        if not self.has_change_permission(request):
            raise PermissionDenied
        return try_it_results.respond(request, ticket, number, part)

    def try_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        if not self.has_change_permission(request):
            raise PermissionDenied
        row = get_object_or_404(CatalogTool, pk=pk, is_present=True, problem="")
        if permissions.permission_lacking(user_of(request), row.name):
            raise PermissionDenied
        # A tool that isn't listed for this admin keeps its blank definition.
        row = next((own for own in permissions.as_listed_for(user_of(request), [row]) if own == row), row)
        if runtime.running is None:
            raise Http404
        tool = permissions.as_tool(row, runtime.running.mcp.connections)
        if tool is None:
            raise Http404
        report = {}
        typed: Any = request.POST
        if request.method != "POST":
            report = try_it_results.report(request, request.GET.get("result", ""))
            typed = report.get("typed")
        form = InputForm(tool.definition["input_schema"], typed)
        if request.method == "POST" and form.is_valid():
            self.log_change(request, row, "Ran it with Try it.")
            zone: Any = timezone.get_current_timezone()
            outcome = runtime.running.try_tool(tool, form.input(), ToolContext(request.user, zone, "try_it"))
            if tool.may_ask_others:
                approvals.record_try(user_of(request), tool, form.input(), outcome)
            ticket = try_it_results.keep(request, {field.html_name: field.data for field in form}, outcome)
            return redirect(f"{request.path}?{urlencode({'result': ticket})}")  # So a reload runs nothing.
        context = {"title": _("Try %s") % row.name, "tool": tool, "form": form, **report}
        return admin_page(request, "tooltrail/admin/try_it.html", context)

    @admin.action(description=_("Offer the selected tools to every model again"), permissions=["change"])
    def offer_again(self, request: HttpRequest, rows: QuerySet[CatalogTool]) -> None:
        self.message_user(request, _("Tools offered again: %d.") % rows.update(refusals={}))

    @admin.display(description=_("source"), ordering="source")
    def where(self, row: CatalogTool) -> str:
        if row.server:
            place = [row.server.name, row.origin]
        else:
            place = [row.origin.rpartition("/")[2]]
        return " · ".join(filter(None, [str(row.get_source_display()), *place]))

    @admin.display(description=_("health"))
    def health(self, row: CatalogTool) -> str:
        if not row.is_present:
            return str(_("no longer there"))
        if row.refusals and not row.problem:
            words = _("withheld from %(model)s, as the API refused it: %(reason)s")
            return " ".join(words % {"model": model, "reason": why} for model, why in row.refusals.items())
        if row.server and not row.problem:
            return f"{row.server.get_state_display()} {row.server.error}".strip()
        return row.problem or str(_("ready"))

    @admin.display(description=_("definition"))
    def schema(self, row: CatalogTool) -> str:
        if row.is_personal:
            return str(_("Its server describes it to each user apart, and that is private."))
        shown = row.definition if row.problem else as_offered(row.definition)
        return preformatted(indented(shown))

    @admin.display(description=_("Try it"))
    def try_it(self, row: CatalogTool) -> str | None:
        if row.source == CatalogTool.Source.ANTHROPIC or row.problem or not row.is_present:
            return None
        return format_html('<a href="{}">{}</a>', admin_url("chatapp_catalogtool_try", row.pk), _("Try it"))


@admin.register(McpServer, site=site)
class McpServerAdmin(LogAdmin):
    list_display = ("name", "state", "error", "changed_at", "tool_count", "last_error", "last_error_at")
    list_display_links = None

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return McpServer.objects.annotate(tool_count=Count("tools")).order_by("name")

    @admin.display(description=_("tools"))
    def tool_count(self, server: Any) -> int:
        return int(server.tool_count)
