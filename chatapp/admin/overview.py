"""The admin's front page: how tools behave, what is spent, what users thought, and what is running now."""

from datetime import datetime
from typing import Any

from django.contrib import admin, messages
from django.contrib.auth import get_user_model
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path
from django.utils.formats import number_format
from django.utils.translation import gettext as _

from chatapp import users
from chatapp.admin import charts, figures
from chatapp.admin.base import LogAdmin, admin_page, site, untitled
from chatapp.admin.charts import SLOWEST_FIRST, Figure, address, counted, priced, timed
from chatapp.admin.figures import Period, Tally
from chatapp.admin.filters import assistant_names, failed
from chatapp.conversations import actions
from chatapp.db.changes import changing
from chatapp.db.transactions import snapshot
from chatapp.models import AccessRecord, DeletedModelCall, ModelCall, Overview, Rating, Run, ToolCall
from chatapp.render.http import admin_url, number_in
from chatapp.render.usage import TOTALS

PERIODS = (1, 7, 30, 90)
LONGEST_TABLE = 100
_UNFINISHED = Run.objects.filter(state__in=Run.UNFINISHED, conversation__parent=None)


@admin.register(Overview, site=site)
class OverviewAdmin(LogAdmin):
    view_permissions = ("chatapp.view_conversation", "chatapp.view_toolcall")

    def get_urls(self) -> list[URLPattern]:
        return [path("", self.admin_site.admin_view(self.page), name="chatapp_overview_changelist")]

    def page(self, request: HttpRequest) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        if request.method == "POST":
            return self.stop(request)
        days = number_in(request.GET.get("days"))
        if days not in PERIODS:
            days = 7
        period = Period(days)
        with snapshot():  # A conversation that is erased meanwhile counts once.
            context = _report(period)
        AccessRecord.record_owners(request, context["quoted_users"])
        context |= {"title": _("Overview"), "period": period, "periods": PERIODS}
        context["runs"] = _UNFINISHED.select_related("conversation__owner")[:200]
        return admin_page(request, "tooltrail/admin/overview.html", context)

    def stop(self, request: HttpRequest) -> HttpResponse:
        if not request.user.has_perm("chatapp.stop_run"):
            raise PermissionDenied
        run = _UNFINISHED.filter(pk=number_in(request.POST.get("run")) or 0).first()
        if run:
            with changing(run.conversation_id) as conversation:
                actions.request_stop(conversation)
            self.log_change(request, untitled(conversation.pk), "Stopped its run.")
            messages.success(request, _("The run was told to stop."))
        return redirect(request.get_full_path())


def _report(period: Period) -> dict[str, Any]:
    whole = period.start, period.end
    names = charts.labels(period)
    tallies = {model: figures.by_span(period, model) for model in (ToolCall, ModelCall, Rating)}
    spent = figures.grouped(period, ModelCall, ["owner", "assistant", "model"], TOTALS)
    trials = None
    if DeletedModelCall.TRIAL in spent["assistant"]:
        trials = Figure(*priced(spent["assistant"][DeletedModelCall.TRIAL]), _trials_address(period))
    drawn = charts.over_time(period, tallies, trials)
    tokens = [
        _tokens(tally, address(ModelCall, span))
        for tally, span in zip(tallies[ModelCall][1], period.spans, strict=True)
    ]
    columns = [series.spans for chart in drawn for series in chart.series]
    by_span = zip(names, tokens, *columns, strict=True)
    errors = figures.errors(period)
    quoted: list[str] = []
    for model in ToolCall, ModelCall:
        examples = model.objects.filter(pk__in=[row["example"] for row in errors if row["kind"] is model])
        quoted += examples.values_list(users.name_lookup("conversation__owner"), flat=True)
    return {
        "charts": drawn,
        "first": names[0],
        "last": names[-1],
        "by_span": [(name, [*rest, *used]) for name, used, *rest in by_span][::-1],
        "tools": _tools(period),
        "spending": _spending(period, spent),
        "dearest": [(row, _cost_of(row, whole)) for row in figures.dearest(period)],
        "errors": [(row, _count_of(row, whole)) for row in errors],
        "quoted_users": quoted,
        "deleted_errors": sum(
            period.rows(model)[1].filter(failed(model)).count() for model in (ToolCall, ModelCall)
        ),
    }


def _cost_of(conversation: dict[str, Any], span: tuple[datetime, datetime]) -> Figure:
    url = address(ModelCall, span, conversation=conversation["chat"])
    return Figure(*priced(Tally.of([conversation])), url)


def _count_of(error: dict[str, Any], span: tuple[datetime, datetime]) -> Figure:
    url = address(error["kind"], span, **error["source"], error_of=error["example"])
    return Figure(*counted(error["count"]), url)


def _tools(period: Period) -> list[dict[str, Any]]:
    tools = figures.grouped(period, ToolCall, ["name"], figures.SUMS[ToolCall])["name"]
    whole = period.start, period.end
    rows = []
    for name, tally in sorted(tools.items(), key=lambda pair: (-pair[1].count, pair[0]))[:LONGEST_TABLE]:
        rate = tally.failures / tally.count
        slowest = address(ToolCall, whole, name=name, **SLOWEST_FIRST)
        rows.append(
            {
                "name": name,
                "calls": Figure(*counted(tally.count), address(ToolCall, whole, name=name)),
                "errors": Figure(rate, _percent(rate), address(ToolCall, whole, name=name, failed="yes")),
                "times": [Figure(*timed(tally, share), slowest) for share in (0.5, 0.95)],
            }
        )
    return rows


def _percent(rate: float) -> str:
    if 0 < rate < 0.001:
        return f"<{number_format(0.1)}%"
    return f"{number_format(round(rate * 100, 1))}%"


def _spending(period: Period, found: dict[str, dict[Any, Tally]]) -> list[tuple[str, list[dict[str, Any]]]]:
    assistants = assistant_names() | {DeletedModelCall.TRIAL: _("Trials of prompts")}
    names = users.names(list(found["owner"]))

    def rows(field: str, name_of: Any, lookup: str) -> list[dict[str, Any]]:
        dearest = sorted(found[field].items(), key=lambda pair: (-pair[1].total.dollars, -pair[1].count))
        table = []
        for key, tally in dearest[:LONGEST_TABLE]:
            if key == DeletedModelCall.TRIAL:
                url = _trials_address(period)
            elif key is None:
                url = address(ModelCall, (period.start, period.end), **{f"{field}__isnull": True})
            else:
                url = address(ModelCall, (period.start, period.end), **{lookup: key})
            table.append(
                {"name": name_of(key), "tokens": _tokens(tally, url), "cost": Figure(*priced(tally), url)}
            )
        return table

    return [
        (
            _("Cost by assistant"),
            rows("assistant", lambda id_: assistants.get(id_, _("A deleted assistant")), "assistant"),
        ),
        (_("Cost by model"), rows("model", str, "model")),
        (
            _("Cost by user"),
            rows(
                "owner",
                lambda id_: names.get(id_, _("Deleted users")),
                f"owner__{get_user_model()._meta.pk.name}__exact",
            ),
        ),
    ]


def _trials_address(period: Period) -> str:
    return admin_url("chatapp_trial_changelist", query={"started_at__gte": str(period.start)})


def _tokens(tally: Tally, url: str) -> list[Figure]:
    return [Figure(*counted(number), url) for number in (tally.total.tokens, tally.total.cached)]
