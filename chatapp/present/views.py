"""Present: a turn on a projector."""

from collections.abc import Sequence
from uuid import UUID

from django import forms
from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.translation import get_language
from django.views.decorators.http import require_POST, require_safe

from chatapp.db.transactions import snapshot
from chatapp.errors import Refused
from chatapp.models import Branch, Message, Share
from chatapp.present import comparisons, stage
from chatapp.present.stage import Stage
from chatapp.render.access import for_all_readers, own_conversation, through_link, user_of
from chatapp.render.http import plain_text
from chatapp.render.viewer import Viewer, owner_of
from chatapp.toolbox.options import Options

_LARGEST_ID = 2**63 - 1


class StageQuery(forms.Form):
    message = forms.IntegerField(required=False, min_value=1, max_value=_LARGEST_ID)
    beside = forms.IntegerField(required=False, min_value=stage.NO_OTHER, max_value=_LARGEST_ID)


class CompareForm(forms.Form):
    message = forms.IntegerField(min_value=1, max_value=_LARGEST_ID)
    seen_run = forms.IntegerField(min_value=0, max_value=_LARGEST_ID)
    confirmed = forms.BooleanField(required=False)


@require_safe
@snapshot()
def page(request: HttpRequest, id: UUID) -> HttpResponse:
    conversation = own_conversation(request, id)
    shown = _stage_asked_for(request, conversation.branch(), owner_of(conversation))
    context = {"stage": shown, "title": conversation.title, "back": conversation.get_absolute_url()}
    turn = shown.main.recording.messages
    if _lacks_comparison(shown) and comparisons.can_answer(turn):
        context["offer"] = {
            "conversation": conversation.pk,
            "side_effects": comparisons.side_effects(turn),
            "seen_run": comparisons.latest_run_id(conversation),
        }
    return render(request, "tooltrail/present/page.html", context)


@through_link
def shared_page(request: HttpRequest, share: Share, viewer: Viewer) -> HttpResponse:
    def html() -> str:
        shown = _stage_asked_for(request, share.branch, viewer, share.compared)
        context = {"stage": shown, "title": share.title, "back": share.get_absolute_url()}
        return render_to_string("tooltrail/present/page.html", context)

    query = StageQuery(request.GET)
    if not query.is_valid():
        raise Http404
    asked = tuple(query.cleaned_data.values())
    return HttpResponse(for_all_readers(share, viewer, ("present", asked), html))


@require_POST
def compare(request: HttpRequest, id: UUID) -> HttpResponse:
    """The page posts this with fetch(), so that neither a reload nor Back can repeat it."""
    own_conversation(request, id)
    form = CompareForm(request.POST)
    if not form.is_valid():
        return plain_text(form.errors.as_text(), 400)
    given = form.cleaned_data
    fallback = Options("", timezone.get_current_timezone_name(), get_language() or settings.LANGUAGE_CODE)
    try:
        comparisons.start(
            user_of(request), id, given["message"], given["seen_run"], given["confirmed"], fallback
        )
    except Refused as refusal:
        return plain_text(str(refusal), 409)
    return HttpResponse(status=204)


def _stage_asked_for(
    request: HttpRequest, branch: Branch, viewer: Viewer, compared: Sequence[int] = ()
) -> Stage:
    query = StageQuery(request.GET)
    if not query.is_valid():
        raise Http404
    message_id = query.cleaned_data["message"]
    # The address may name a response that has since failed, and was made again.
    discarded = branch.conversation.messages.filter(pk=message_id, state=Message.State.DISCARDED)
    if not viewer.share:
        message_id = discarded.values_list("parent", flat=True).first() or message_id
    found = stage.build(branch, viewer, message_id, query.cleaned_data["beside"], compared)
    if found is None:
        raise Http404
    return found


def _lacks_comparison(shown: Stage) -> bool:
    """Whether the turn has several calls, and no whole one-at-a-time version of it is in view."""
    if shown.run or shown.main.is_serial or len(shown.main.recording.calls) < 2:
        return False
    return not (shown.other and shown.other.is_serial and not shown.other.ending)
