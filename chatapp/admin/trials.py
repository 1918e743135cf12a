"""A trial's page: its likely cost, its progress, and old and new side by side."""

from collections import Counter
from decimal import Decimal
from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.forms import model_to_dict
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.utils.translation import gettext, gettext_noop
from django.utils.translation import gettext_lazy as _

from chatapp.admin.assistant_form import as_json, difference
from chatapp.admin.base import admin_page, site
from chatapp.admin.checks import ChecksAdmin, address_of, may_check
from chatapp.claude.blocks import Json
from chatapp.models import AccessRecord, Assistant, Trial, TrialTurn
from chatapp.render.http import admin_url
from chatapp.render.usage import count, money
from chatapp.replay import trials
from chatapp.replay.comparison import Comparison, Verdict
from chatapp.server import runtime
from chatapp.toolbox import options

_WORST_FIRST = [Verdict.ERROR, Verdict.DIFFERENT, Verdict.SAME, Verdict.SKIPPED, ""]


@admin.register(Trial, site=site)
class TrialAdmin(ChecksAdmin):
    list_display = ("__str__", "user", "started_at", "spent")
    list_filter = ("assistant", "started_at")
    list_select_related = ("user",)

    @admin.display(description=_("cost"))
    def spent(self, trial: Trial) -> str:
        return _amount(trial.tokens, trial.cost)

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        trial = self.get_object(request, object_id)
        if trial is None:
            raise Http404
        if request.method == "POST":
            self._start_or_stop(request, trial)
            return redirect(request.path)  # So a reload posts nothing.
        rows = trial.turns.filter(conversation__erase_at=None)
        progress = {"done": rows.exclude(verdict="").count(), "total": rows.count()}
        if "progress" in request.GET:
            return JsonResponse({**progress, "isRunning": trial.is_running})
        turns = _turns(request, trial, rows)
        counts = Counter(turn["verdict"] for turn in turns)
        context = {
            "title": str(trial),
            "trial": trial,
            "assistant": trial.assistant,
            "turns": turns,
            "progress": progress,
            "counts": [(verdict, counts[verdict]) for verdict in Verdict],
            "difference": difference(trial.saved, trial.draft),
            "likely": _amount(trial.likely_tokens, trial.likely_cost),
            "spent": self.spent(trial),
            **self._assistant_form(request, trial),
        }
        return admin_page(request, "admin/chatapp/trial/page.html", context)

    def _start_or_stop(self, request: HttpRequest, trial: Trial) -> None:
        if not may_check(request) or ("stop" not in request.POST and trial.user != request.user):
            raise PermissionDenied
        if "stop" in request.POST:
            trials.stop(trial.pk)
        elif not options.has_credentials():
            messages.error(
                request, _("A trial needs an API key. Set ANTHROPIC_API_KEY, and restart Tooltrail.")
            )
        elif runtime.running is None:  # Under another ASGI server, the first socket starts it.
            messages.error(request, _("The server isn't ready. Open a chat, and try again."))
        elif trials.claim(trial):
            runtime.running.start_trial(trial.pk)

    def _assistant_form(self, request: HttpRequest, trial: Trial) -> Json:
        """The assistant's form with the trial's values, to post as it is or to open."""
        if not may_check(request):
            return {}
        form = self.admin_site.get_model_admin(Assistant).get_form(request, fields=list(trial.draft))
        form.based_on = trial.saved  # type: ignore[attr-defined]
        if trial.assistant:
            url = admin_url("chatapp_assistant_change", trial.assistant_id)
            now = as_json(model_to_dict(trial.assistant))
        else:
            url = admin_url("chatapp_assistant_add")
            now = trial.saved
        return {
            "is_current": now == trial.saved,  # Otherwise saving would undo a later change.
            "draft": form(initial=trial.draft),
            "form_url": url,
        }


def _turns(request: HttpRequest, trial: Trial, rows: QuerySet[TrialTurn]) -> list[Json]:
    listed = list(rows.select_related("conversation__owner").order_by("pk"))
    for conversation in {row.conversation for row in listed}:
        AccessRecord.record(request, conversation)
    turns: list[Json] = []
    for row in listed:
        found = Comparison.from_json(row.comparison)
        if not row.verdict and trial.started_at and not trial.is_running:  # What wasn't tried hasn't passed.
            row.verdict = Verdict.ERROR
            found.ending(Verdict.ERROR, gettext_noop("The trial ended before this turn did."))
        sides = [(_("Recorded"), found.recorded), (_("Replayed"), found.replayed)]
        turns.append(
            {
                "row": row,
                "address": address_of(row.conversation_id, row.leaf_id),
                "verdict": row.verdict and found.verdict,
                "reason": found.reason and gettext(found.reason),
                "found": found,
                "sides": [
                    (label, side, _amount(side.input_tokens + side.output_tokens, side.cost))
                    for label, side in sides
                    if found.replayed.model
                ],
            }
        )
    if trial.started_at:
        turns.sort(key=lambda turn: _WORST_FIRST.index(turn["verdict"]))
    return turns


def _amount(tokens: int, cost: Decimal | str | None) -> str:
    if cost is None:
        return _("%(tokens)s tokens, at an unknown price") % {"tokens": count(tokens)}
    return _("%(cost)s for %(tokens)s tokens") % {"tokens": count(tokens), "cost": money(Decimal(cost or 0))}
