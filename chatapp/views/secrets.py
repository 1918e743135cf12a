"""Entering and removing the secrets that tools ask for. A value comes by POST, and never over the socket."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.text import normalize_newlines
from django.utils.translation import gettext as _
from django.views.decorators.debug import sensitive_post_parameters, sensitive_variables
from django.views.decorators.http import require_POST

from chatapp.conversations import decisions
from chatapp.models import Secret
from chatapp.render.access import user_of
from chatapp.render.http import explain, plain_text
from chatapp.toolbox import catalog, credentials, permissions
from chatapp.users import User
from chatapp.waits import secret
from tools.masking import SHORTEST_SECRET

LONGEST = 10_000


def listed(user: User) -> list[dict[str, object]]:
    """For the Account page: those that the user has entered, and those that their tools may ask for."""
    entered = credentials.secrets_of(user)
    wanted = _wanted(user)
    return [
        {"name": name, "is_set": name in entered, "tools": wanted.get(name, [])}
        for name in sorted({*entered, *wanted})
    ]


@sensitive_variables()
@sensitive_post_parameters()
@require_POST
def save(request: HttpRequest) -> HttpResponse:
    """The Account page posts a form. A call's card posts by script, and is answered in plain text."""
    user = user_of(request)
    given = {  # A browser sends each line break as two characters.
        key.removeprefix("secret-"): normalize_newlines(request.POST.get(key, "")).strip()
        for key in request.POST
        if key.startswith("secret-")
    }
    problem = _problem(given, _wanted(user))
    if not problem:
        for name, value in given.items():
            credentials.keep_secret(user, name, value)
        decisions.settle_everywhere(user, secret.Secret, secret.Secret.already_met)
    if request.get_preferred_type(["text/html", "text/plain"]) == "text/plain":
        return plain_text(problem, 400 if problem else 200)
    if problem:
        return explain(request, _("The secret was not saved"), problem, 400)
    return redirect(reverse("tooltrail:account", query={"secret": "saved"}, fragment="secrets"))


@sensitive_post_parameters()
@require_POST
def remove(request: HttpRequest) -> HttpResponse:
    Secret.objects.filter(user=user_of(request), name=request.POST.get("name", "").replace("\0", "")).delete()
    return redirect(reverse("tooltrail:account", fragment="secrets"))


def _problem(given: dict[str, str], wanted: dict[str, list[str]]) -> str:
    if not given or not given.keys() <= wanted.keys():
        return _("None of your tools asks for that secret.")
    for name, value in given.items():
        if not SHORTEST_SECRET <= len(value) <= LONGEST:
            words = _("%(name)s must have from %(least)d to %(most)d characters.")
            return words % {"name": name, "least": SHORTEST_SECRET, "most": LONGEST}
    return ""


def _wanted(user: User) -> dict[str, list[str]]:
    """The names of the tools that declare each secret."""
    wanted: dict[str, list[str]] = {}
    for row in permissions.usable_by(user):
        tool = catalog.installed_tools().get(row.name)
        if tool:
            for name in tool.secrets:
                wanted.setdefault(name, []).append(row.name)
    return wanted
