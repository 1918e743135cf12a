"""The chat page, what its composer offers, and renaming, pinning and deleting its conversation."""

import uuid
from collections import defaultdict
from uuid import UUID

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_POST, require_safe

from chatapp.claude import demo_scripts
from chatapp.claude.blocks import to_json
from chatapp.conf import config, is_standalone
from chatapp.conversations import deletion
from chatapp.db.changes import changing
from chatapp.db.transactions import snapshot
from chatapp.exchange.exporting import FORMATS
from chatapp.files import uploads
from chatapp.models import Assistant, Conversation, DeletedConversation, McpServer, Message, Profile, ToolCall
from chatapp.render import access, transcript
from chatapp.render.access import own_conversation, user_of
from chatapp.render.http import explain, number_in, plain_text
from chatapp.render.transcript import sub_agents
from chatapp.render.transcript.turns import Turn
from chatapp.render.viewer import Viewer, owner_of
from chatapp.server import runtime
from chatapp.toolbox import catalog, options, permissions
from chatapp.toolbox.options import last_chosen
from chatapp.views import sidebar
from tools.text import clean

FEW_TOOLS = 25  # With more, the servers' groups start folded.
EFFORT_NAMES = {
    "low": gettext_lazy("Low effort"),
    "medium": gettext_lazy("Medium effort"),
    "high": gettext_lazy("High effort"),
    "xhigh": gettext_lazy("Very high effort"),
    "max": gettext_lazy("Most effort"),
}


@require_safe
def new_conversation(request: HttpRequest) -> HttpResponse:
    return _page(request, Conversation(pk=new_id(request)), transcript.Transcript())


def new_id(request: HttpRequest) -> UUID:
    try:  # The page names the id of a first message that was never acknowledged.
        return UUID(request.GET["id"])
    except (KeyError, ValueError):
        return uuid.uuid4()


@require_safe
@snapshot()
def conversation(request: HttpRequest, id: UUID) -> HttpResponse:
    if DeletedConversation.objects.filter(pk=id).exists():
        # The page's socket is closed as gone. The page then carries any draft to a new chat.
        page = _page(request, Conversation(pk=id), transcript.Transcript())
        page.status_code = 404
        return page
    found = access.own_or_sub_agent(request, id)
    return _page(request, found, transcript.render(found, owner_of(found)))


@require_safe
@snapshot()
def earlier(request: HttpRequest, id: UUID, before: int) -> HttpResponse:
    """Messages above those shown. With `?reaching=`, all up to that one, if it is on this branch."""
    found = access.own_or_sub_agent(request, id)
    wanted = number_in(request.GET.get("reaching"))
    first = get_object_or_404(found.messages, pk=before)
    reaching = None
    if wanted:
        reaching = get_object_or_404(found.branch(first.pk).messages(), pk=wanted)
    shown = transcript.earlier(found, owner_of(found, in_panel="panel" in request.GET), first, reaching)
    return render(request, "tooltrail/transcript/items.html", {"transcript": shown})


@require_safe
@snapshot()
def steps(request: HttpRequest, id: UUID, gap: int) -> HttpResponse:
    """Folded steps above the message `gap`, from `?after=` on. With `?reaching=`, all up to that one."""
    found = access.own_or_sub_agent(request, id)
    after, reaching = (number_in(request.GET.get(name)) or 0 for name in ("after", "reaching"))
    viewer = owner_of(found, in_panel="panel" in request.GET)
    shown = transcript.steps(found, viewer, get_object_or_404(found.messages, pk=gap), after, reaching)
    return render(request, "tooltrail/transcript/items.html", {"transcript": shown})


@require_safe
@snapshot()
def sub_calls(request: HttpRequest, id: int) -> HttpResponse:
    """The rows of a sub-agent's calls, for a reader who has opened the row of the call that started it."""
    own = Conversation.objects.filter(owner=user_of(request))
    call = get_object_or_404(ToolCall.objects.defer("input", "result"), pk=id, conversation__in=own)
    viewer = owner_of(call.conversation, in_panel="panel" in request.GET)
    return HttpResponse(sub_agents.render_opened(call, viewer))


def _page(request: HttpRequest, conversation: Conversation, shown: transcript.Transcript) -> HttpResponse:
    open_id = str(conversation.root_id) if conversation.leaf_id else ""
    context = {
        **page_context(request, conversation, shown),
        **sidebar.context(request, open_id),
        "export_formats": {name: each.label for name, each in FORMATS.items()},
        "address": conversation.get_absolute_url(),
        "new_address": reverse("tooltrail:new-conversation"),
        "parent_link": sub_agents.link_up(conversation),
    }
    return render(request, "tooltrail/chat/page.html", context)


def page_context(
    request: HttpRequest,
    conversation: Conversation,
    shown: transcript.Transcript,
    first: Assistant | None = None,
) -> dict[str, object]:
    """What the whole page and the panel share. A new chat has the assistant `first`, or the default."""
    env_file = ""
    if is_standalone():
        env_file = str(config().home / ".env") if user_of(request).is_superuser else ".env"
    return {
        "conversation": conversation,
        "transcript": shown,
        "env_file": env_file,
        "in_a_site": not is_standalone(),
        "too_large": uploads.too_large(),
        "limits": config(),
        "sends_mail": config().mail,
        "csrf_header": settings.CSRF_HEADER_NAME.removeprefix("HTTP_").replace("_", "-"),
        "lacks_runtime": runtime.running is None and not is_standalone(),
        **_composer_choices(request, conversation, first),
    }


def _composer_choices(
    request: HttpRequest, conversation: Conversation, first: Assistant | None
) -> dict[str, object]:
    """Set as for the conversation's last run, unless `?assistant=` names another assistant.

    If that assistant is no longer offered, the user is asked to choose, and can send nothing until then.
    """
    offered = {str(id_): each for id_, each in Assistant.offered().items()}
    default = next(iter(offered.values()))
    last = last_chosen(conversation.pk) if conversation.leaf_id else None
    if last is None:
        profile = Profile.objects.filter(user=user_of(request)).first() or Profile()
        last = options.Options("", assistant=(first or default).pk, tools_off=profile.tools_off)
    asked = request.GET.get("assistant", "")
    wanted = asked if asked.isdecimal() else str(last.assistant or 0)
    assistant = offered.get(wanted, default)
    models = options.models_for(assistant)
    chosen_model = options.model_kept(last, assistant)
    model = chosen_model or options.default_model(assistant)
    has_key = options.has_credentials()
    if has_key:
        rows = permissions.permitted(assistant, user_of(request), model)
        names = [row.name for row in rows]
        servers = {row.name: row.server for row in rows if row.server}
    else:
        names = list(catalog.demo_tools())
        servers = {}
    starters = [line.strip() for line in assistant.starters.splitlines() if line.strip()]
    return {
        "has_key": has_key,
        "assistants": list(offered.values()),
        "assistant": assistant,
        "withdrawn": None if wanted in offered else wanted,
        "models": models.values(),
        "chosen_model": chosen_model,
        "efforts": EFFORT_NAMES.items(),
        "chosen_effort": options.effort_kept(last, assistant),
        "tool_groups": _by_server(names, servers),
        "tools_are_many": len(names) > FEW_TOOLS,
        "off": set(last.tools_off),
        "tools_off": to_json(last.tools_off),
        "parallel": last.parallel,
        "prompts": starters or _default_starters(names),
        "demo_starters": demo_scripts.starters(_) if _offers_demos(request, assistant, has_key) else [],
    }


def _offers_demos(request: HttpRequest, assistant: Assistant, has_key: bool) -> bool:
    """With no key there is nothing else to try, but in a site only its admins are trying Tooltrail out."""
    return assistant.offers_demos or (not has_key and (is_standalone() or user_of(request).is_superuser))


def _by_server(names: list[str], servers: dict[str, McpServer]) -> list[tuple[McpServer | None, list[str]]]:
    """The tools that no MCP server provides come first."""
    groups: dict[McpServer | None, list[str]] = defaultdict(list)
    for name in names:
        groups[servers.get(name)].append(name)
    return sorted(groups.items(), key=lambda group: group[0].name if group[0] else "")


def _default_starters(tool_names: list[str]) -> list[str]:
    """Each leads Claude to call one tool several times at once."""
    by_tool = {
        "get_weather": _("Compare the weather in Hanoi, Paris and San Francisco, California."),
        "get_current_datetime": _("What time is it now in Tokyo, London and New York?"),
        "calculator": _("Work out 2**64, 17.5 percent of 2,480 and the square root of 2."),
    }
    return [prompt for name, prompt in by_tool.items() if name in tool_names]


@require_safe
def answer(request: HttpRequest, id: UUID, last: int) -> HttpResponse:
    """For Copy. An answer is named by the last message of its turn."""
    conversation = get_object_or_404(Conversation, pk=id)
    viewer = access.viewer(request, conversation)
    return answer_as_markdown(get_object_or_404(conversation.messages, pk=last), viewer)


def answer_as_markdown(last: Message, viewer: Viewer) -> HttpResponse:
    return plain_text(Turn(last.conversation.branch(last.pk).to_show(from_depth=last.depth)).answer(viewer))


@require_POST
def rename(request: HttpRequest, id: UUID) -> HttpResponse:
    found = own_conversation(request, id)
    title = " ".join(clean(request.POST.get("title", "")).split())
    if len(title) > 200:
        return explain(
            request, _("The title was not saved"), _("A title has 200 characters at most."), 400, title
        )
    with changing(found.pk) as conversation:
        if title:
            conversation.title = title
            conversation.is_renamed = True
    return redirect(conversation)


@require_POST
def pin(request: HttpRequest, id: UUID) -> HttpResponse:
    with changing(own_conversation(request, id).pk) as conversation:
        conversation.is_pinned = request.POST.get("pinned") == "yes"
    return redirect(conversation)


@require_POST
def delete(request: HttpRequest, id: UUID) -> HttpResponse:
    deletion.delete([own_conversation(request, id).pk])
    return redirect("tooltrail:new-conversation")
