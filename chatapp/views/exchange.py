"""Export and import, from the page."""

from dataclasses import replace
from uuid import UUID, uuid4

from django import forms
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_safe

from chatapp.conf import config
from chatapp.exchange import exporting, importing
from chatapp.exchange.bundle import Bundle, Unreadable
from chatapp.models import Conversation, SharedValue
from chatapp.render import access

REPORT_SECONDS = 3600


class ImportForm(forms.Form):
    file = forms.FileField(label=_("File"), allow_empty_file=True)


@require_safe
def export(request: HttpRequest, id: UUID, format: str) -> HttpResponse:
    conversation = get_object_or_404(Conversation, pk=id)
    # The same rule as for a tool call's page in the admin.
    sees_tracebacks = getattr(request.user, "is_staff", False) and request.user.has_perm(
        "chatapp.view_toolcall"
    )
    viewer = replace(access.viewer(request, conversation), sees_tracebacks=sees_tracebacks)
    if format not in exporting.formats_for(viewer):
        raise Http404
    stem = slugify(conversation.title, allow_unicode=True) or "conversation"
    name = f"{stem}.{exporting.FORMATS[format].suffix}"
    if name.endswith(".json"):
        media_type = "application/json"
    else:
        media_type = "text/markdown; charset=utf-8"
    headers = {"Content-Disposition": content_disposition_header(True, name) or ""}
    return HttpResponse(
        exporting.export(conversation, format, viewer, access.leaf_asked_for(request, conversation)),
        media_type,
        headers=headers,
    )


def import_(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        form = ImportForm(request.POST, request.FILES)
    else:
        form = ImportForm()
    if form.is_valid():
        file = form.cleaned_data["file"]
        try:
            bundles = importing.import_upload(file, file.size, access.user_of(request))
        except Unreadable as error:
            form.add_error("file", str(error))
        else:
            return _redirect_to_report(request, bundles)
    context = {"form": form, "bundles": _reported(request), "limits": config()}
    return render(request, "tooltrail/chat/import.html", context, status=400 if form.errors else 200)


def _redirect_to_report(request: HttpRequest, bundles: list[Bundle]) -> HttpResponse:
    """The report has an address of its own, so that reloading it imports nothing."""
    if len(bundles) == 1 and not bundles[0].repairs:
        return redirect(bundles[0].conversation)
    id_ = uuid4().hex
    SharedValue.add(
        f"import:{id_}", {str(each.conversation.pk): each.repairs for each in bundles}, REPORT_SECONDS
    )
    return redirect(reverse("tooltrail:import", query={"report": id_}))


def _reported(request: HttpRequest) -> list[Bundle]:
    id_ = slugify(request.GET.get("report", ""))[:32]
    if not id_ or request.method != "GET":
        return []
    repairs = {UUID(pk): notes for pk, notes in SharedValue.get(f"import:{id_}", {}).items()}
    found = access.user_of(request).tooltrail_conversations.in_bulk(repairs)
    return [Bundle(found[pk], repairs=notes) for pk, notes in repairs.items() if pk in found]
