"""The Inspect panel's pages: waterfalls, what Claude was sent, and messages as JSON."""

from collections import defaultdict
from uuid import UUID

from django.core.paginator import Paginator
from django.db.models import Q
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.http import content_disposition_header
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from chatapp.claude import converse
from chatapp.claude import request as claude_request
from chatapp.claude.blocks import Json, to_json
from chatapp.models import Conversation, Message, ModelCall, Run, ToolCall, stored_files
from chatapp.render import access, requests
from chatapp.render.http import plain_text
from chatapp.render.requests import Shown
from chatapp.render.transcript import previews, turns
from chatapp.render.transcript.versions import Versions
from chatapp.render.usage import Total
from chatapp.render.waterfall import waterfall

RUNS_PER_PAGE = 10


@require_safe
def runs(request: HttpRequest, id: UUID) -> HttpResponse:
    """The runs of the branch that ends at `?leaf=`, newest first."""
    conversation = get_object_or_404(Conversation, pk=id)
    base = access.inspect(request, conversation)
    leaf = access.leaf_asked_for(request, conversation)
    branch = conversation.branch(leaf).messages().values("pk")
    wrote = ModelCall.objects.filter(response__in=branch).values("run")
    executed = ToolCall.objects.filter(result_messages__in=branch).values("run")
    on_branch = Q(pk__in=wrote) | Q(pk__in=executed) | Q(head__in=branch)
    if not leaf:
        on_branch |= Q(ended_at=None)
    found = conversation.runs.filter(on_branch).order_by("-pk")
    page = Paginator(found, RUNS_PER_PAGE).get_page(request.GET.get("page"))
    model_calls = defaultdict(list)
    tool_calls = defaultdict(list)
    with_messages = ModelCall.objects.select_related("leaf", "response").defer(
        "leaf__blocks", "response__blocks"
    )
    for model_call in with_messages.filter(run__in=list(page)).order_by("pk"):
        model_calls[model_call.run_id].append(model_call)
    for call in (
        ToolCall.objects.filter(run__in=list(page)).defer("input", "result", "traceback").order_by("pk")
    ):
        tool_calls[call.run_id].append(call)
    holders = conversation.branch(leaf).messages().filter(kind=Message.Kind.LATE)
    late = {call: (holder, at) for call, holder, at in holders.values_list("results", "pk", "created_at")}
    sub_agents = {each.parent_call_id: each for each in conversation.sub_agents.all()}
    context = {
        "total": Total.of_all_in(conversation),
        "waterfalls": [
            waterfall(
                run,
                _question(run, model_calls[run.pk]),
                model_calls[run.pk],
                tool_calls[run.pk],
                late,
                sub_agents,
            )
            for run in page
        ],
        "page": page,
        "base": base,
    }
    return render(request, "tooltrail/inspect/runs.html", context)


def _question(run: Run, model_calls: list[ModelCall]) -> str:
    """The message that opens the turn in which a run began."""
    start = model_calls[0].leaf if model_calls else run.head
    if start is None:
        return ""
    opening = run.conversation.branch(start.pk).messages(from_depth=start.depth).first()
    return previews.line(opening.searchable_text) if opening else ""


def _neighbours(call: ModelCall) -> dict[str, int | None]:
    """Its place among the requests of a branch that holds it: the one that is shown, if that does."""
    conversation = call.conversation
    is_discarded = call.response.state == Message.State.DISCARDED
    holder = call.leaf_id if is_discarded else call.response_id
    branch = conversation.branch().messages().values("pk")
    if not branch.filter(pk=holder).exists():
        branch = conversation.branch(conversation.latest_leaf_under(holder)).messages().values("pk")
    ours = turns.model_calls_of(branch).filter(conversation=conversation)
    ids = sorted({call.pk, *ours.values_list("pk", flat=True)})
    place = Versions(ids, ids.index(call.pk))
    return {"before": place.before, "after": place.after, "number": place.index + 1, "count": len(ids)}


@require_safe
def model_call(request: HttpRequest, id: int, by: str = "pk") -> HttpResponse:
    call = get_object_or_404(ModelCall, **{by: id})
    base = access.inspect(request, call.conversation)
    branch = call.conversation.branch(call.leaf_id).history()
    body = call.rebuild()
    previous = ModelCall.objects.filter(pk__lt=call.pk).latest_on(branch)
    sections = requests.sections(body, previous.rebuild() if previous else None)
    outcome = [Shown("response", call.response.blocks), Shown("usage", {"usage": call.usage, **call.details})]
    if "whole" in request.GET:
        return _whole(request, [*(section.shown for section in sections), *outcome])
    context = {
        "call": call,
        "base": base,
        "is_exact": claude_request.digest(body) == call.body_hash,
        "sections": sections,
        "outcome": outcome,
        "total": Total.of([call]),
        "cache_miss": requests.cache_miss(call.details),
        **_neighbours(call),
    }
    return render(request, "tooltrail/inspect/model_call.html", context)


@require_safe
def request_body(request: HttpRequest, id: int) -> HttpResponse:
    call = get_object_or_404(ModelCall, pk=id)
    access.inspect(request, call.conversation)
    disposition = content_disposition_header(True, f"request-{call.pk}.json") or ""
    return HttpResponse(
        to_json(call.rebuild()), "application/json", headers={"Content-Disposition": disposition}
    )


@require_safe
def turn_shapes(request: HttpRequest, id: int) -> HttpResponse:
    """The messages from the start of a turn down to this one."""
    last = get_object_or_404(Message, pk=id)
    base = access.inspect(request, last.conversation)
    turn = last.conversation.branch(last.pk).messages(from_depth=last.depth)
    messages = [
        {"role": each.role, "content": stored_files.inline(last.conversation.root_id, each.blocks)}
        for each in turn
    ]
    return _shapes(request, _("Messages as JSON"), messages, base)


@require_safe
def call_shapes(request: HttpRequest, id: int) -> HttpResponse:
    call = get_object_or_404(ToolCall.objects.defer("result"), pk=id)
    base = access.inspect(request, call.conversation)
    messages: list[Json] = [{"role": "assistant", "content": [call.message.blocks[call.index]]}]
    if call.by_server:
        holders = Message.objects.filter(Q(pk=call.message_id) | Q(parent=call.message_id))
    else:
        holders = call.result_messages.all()
    # Its first result, and the late one if it went to the background.
    for candidates in holders.exclude(kind=Message.Kind.LATE), holders.filter(kind=Message.Kind.LATE):
        for holder in candidates.order_by("pk"):
            blocks = [block for block in holder.blocks if block.get("tool_use_id") == call.tool_use_id]
            if blocks:
                content = stored_files.inline(call.conversation.root_id, blocks)
                messages.append({"role": holder.role, "content": content})
                break
    return _shapes(request, _("%s as JSON") % call.name, messages, base)


@require_safe
def call_value(request: HttpRequest, id: int, field: str) -> HttpResponse:
    """The whole of an input or a result that the trace clips."""
    if field not in ("input", "result"):
        raise Http404
    call = get_object_or_404(ToolCall.objects.only(field, "conversation"), pk=id)
    access.inspect(request, call.conversation)
    return plain_text(getattr(call, field))


@require_safe
def call_holder(request: HttpRequest, id: int) -> HttpResponse:
    """The id of the first message whose branches show this execution. A link to it switches there."""
    call = get_object_or_404(ToolCall.objects.only("conversation", "message"), pk=id)
    access.viewer(request, call.conversation)
    holder = call.result_messages.order_by("pk").values_list("pk", flat=True).first()
    return plain_text(str(holder or call.message_id))


def _shapes(request: HttpRequest, title: str, messages: list[Json], base: str) -> HttpResponse:
    shapes = [Shown("Messages", messages), Shown("Converse", [converse.message(each) for each in messages])]
    if "whole" in request.GET:
        return _whole(request, shapes)
    return render(request, "tooltrail/inspect/shapes.html", {"title": title, "base": base, "shapes": shapes})


def _whole(request: HttpRequest, values: list[Shown]) -> HttpResponse:
    """One of a page's values with nothing clipped, for Copy."""
    for each in values:
        if each.name == request.GET["whole"]:
            return plain_text(each.whole)
    raise Http404
