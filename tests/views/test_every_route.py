"""Every URL and socket action, as a stranger and as another user. A new one fails here until it is listed."""

import json
import typing
import uuid

import pytest
from django.contrib import admin
from django.urls import URLResolver, get_resolver, reverse

from chatapp import urls
from chatapp.errors import Refused
from chatapp.files import outputs
from chatapp.live import frames
from chatapp.models import Conversation, Message, ModelCall, Share, ToolCall
from chatapp.render.markdown import diagrams
from tests.support.replies import call, reply
from tools import File
from tools.results import returned

# These serve anyone who has the address. The ones with a token get a wrong one here.
PUBLIC = {"healthz", "set_language", "account_login", "account_logout", "account_signup", "account_inactive"}
PUBLIC |= {"maths-font", "forgot-password"}
BY_TOKEN = {"setup", "invitation", "password-reset", "shared", "shared-call-value", "shared-file"}
BY_TOKEN |= {"openid_connect_login", "openid_connect_callback", "shared-output", "shared-present"}
BY_TOKEN |= {"shared-answer", "shared-diagram", "panel", "panel-new", "panel-conversation"}
# These show each user their own things.
PERSONAL = {"new-conversation", "conversation-list", "search", "import", "account"}
PERSONAL |= {"account_change_password", "account_set_password", "tokens", "choose-tools"}
PERSONAL |= {"save-secrets", "remove-secret", "connect", "disconnect", "connection-callback"}
PERSONAL |= {"approvals", "decided", "decide", "choose-mail"}  # tests/approvals has who may decide.
PERSONAL |= {"connect-for-call"}  # Its owner gets a redirect. tests/runs/test_connections.py has the 404.
# These name something of the owner's, by this model's id.
OWNED = dict.fromkeys(
    ["conversation", "earlier", "rename", "pin", "delete", "share", "upload", "file"], Conversation
)
OWNED |= {"discard-upload": Conversation, "present": Conversation, "present-compare": Conversation}
OWNED |= {"reread-upload": Conversation, "diagram": Conversation, "steps": Conversation}
OWNED |= {"export": Conversation, "inspect": Conversation, "answer": Conversation, "turn-shapes": Message}
OWNED |= {"model-call-of": Message, "output": ToolCall, "call-holder": ToolCall, "sub-calls": ToolCall}
OWNED |= {"model-call": ModelCall, "request-body": ModelCall, "call-shapes": ToolCall, "call-value": ToolCall}
DIAGRAM = "flowchart LR\nzzsecret --> B\n"


@pytest.fixture
def secret(api, tab, owner):
    api.will(
        reply(f"```mermaid\n{DIAGRAM}```", call("draw"), call("echo", value="zzsecret")), reply(call("pay"))
    )
    tab.send("zzsecret").until("waiting")
    Share.objects.create(conversation_id=tab.id, leaf=Message.objects.first())
    kept = outputs.keep(tab.id, returned(File("zzsecret<", name="a.txt")))
    ToolCall.objects.filter(name="draw").update(outputs=list(kept.outputs))
    return tab


def state():
    return (
        list(Conversation.objects.order_by("pk").values()),
        list(ToolCall.objects.order_by("pk").values("state")),
        Share.objects.count(),
    )


def test_every_url(secret, owner, client, sign_in):
    patterns = [*get_resolver("chatapp.urls").url_patterns, *get_resolver().url_patterns[0].url_patterns]
    routes = {each.name: each for each in patterns if not isinstance(each, URLResolver)}
    assert set(routes) == PUBLIC | BY_TOKEN | PERSONAL | set(OWNED)
    assert [each.namespace for each in patterns if isinstance(each, URLResolver)] == [
        "api",  # tests/api/test_access.py has its routes.
        "tooltrail",  # The standalone server includes chatapp.urls.
        "admin",
    ]
    drawn, other, before = ToolCall.objects.first(), sign_in("other", is_staff=True), state()
    values = {"hash": drawn.images[0]["source"]["hash"], "field": "result", "format": "markdown"}
    values |= {
        "before": drawn.message_id,
        "gap": drawn.message_id,
        "token": "wrong",
        "uidb64": "MQ",
        "provider_id": "none",
    }
    values |= {"number": 0, "part": "download", "issuer": "a", "ticket": "wrong", "last": drawn.message_id}
    for name, route in routes.items():
        model = Conversation if name == "panel-conversation" else OWNED.get(name, ToolCall)
        values["id"] = model.objects.first().pk
        values["id"] = drawn.message_id if name == "model-call-of" else values["id"]
        given = (
            values | {"message": drawn.message_id, "hash": diagrams.hash_of(DIAGRAM)}
            if "diagram" in name
            else values
        )
        full_name = f"tooltrail:{name}" if route in patterns[: len(urls.urlpatterns)] else name
        url = reverse(
            full_name, kwargs={key: given[key] for key in route.pattern.converters}, query={"q": "zzsecret "}
        )
        for method in "get", "post":
            stranger = getattr(client, method)(url)
            if name in PERSONAL or name in OWNED:
                assert (stranger.status_code, stranger.url[:16]) == (302, "/accounts/login/"), url
            other.force_login(other.user)
            signed_in = getattr(other, method)(url)
            if name in OWNED:
                assert signed_in.status_code in (404, 405), url
            for response in stranger, signed_in:
                text = response.content.decode(errors="replace")
                assert str(secret.id) not in text.replace(url, ""), url
                assert "zzsecret<" not in text, url
        if name in OWNED:
            assert owner.get(url).status_code in (200, 405), url  # So the 404s weren't for a wrong address.
    assert state() == before


def test_every_admin_url_needs_a_permission(secret, client, sign_in):
    user, staff = sign_in("other"), sign_in("staff", is_staff=True)
    for model, model_admin in admin.site._registry.items():
        pk = getattr(model.objects.first(), "pk", 1)
        for route in filter(lambda each: each.name, model_admin.urls):
            url = reverse(f"admin:{route.name}", args=[pk] * route.pattern.regex.groups)
            for method in "get", "post":
                assert [getattr(each, method)(url).status_code for each in (client, user)] == [302, 302], url
                response = getattr(staff, method)(url)
                assert response.status_code == 403 or (response.status_code, response.url) == (
                    302,
                    "/admin/",
                ), url


def test_every_socket_action(secret, open_tab, sign_in):
    other = sign_in("other")
    own = open_tab(client=other).ask()
    fields = {"text": "{}", "message": Message.objects.first().pk, "returned": str(uuid.uuid4())}
    fields["tool"] = "pay"
    fields["cards"] = {ToolCall.objects.get(name="pay").pk: {}}

    def theirs():
        return list(Conversation.objects.filter(pk=secret.id).values()), list(
            ToolCall.objects.values("state")
        )

    before = theirs()
    for frame in set(typing.get_args(frames.AnyFrame)) - {frames.Seen}:  # That only spares its sender a mail.
        for kind in typing.get_args(frame.model_fields["type"].annotation):
            for pk in ToolCall.objects.values_list("pk", flat=True):
                # The socket refuses them at its handshake. Past that, each action must refuse too.
                parsed = frames.FRAMES.validate_python(
                    {"type": kind, "id": uuid.uuid4(), "call": pk, "is_good": True, **fields}
                )
                with pytest.raises(Refused, match="doesn't exist"):
                    parsed.perform(frames.Sender(other.user, secret.id, None))
            own.act(kind, call=pk, is_good=True, **fields)  # Their ids, through one's own conversation.
    assert theirs() == before
    assert "zzsecret" not in json.dumps(own.frames)


@pytest.mark.slow
@pytest.mark.parametrize("number", ["9" * 19, "9" * 5000, "²"], ids=["19 digits", "5000", "raised"])
def test_no_number_in_an_address_is_a_server_error(secret, boss, number):
    Conversation.objects.update(owner=boss.user)
    chat, log = f"/c/{secret.id}", f"/admin/chatapp/conversation/{secret.id}/change/"
    names = "leaf reaching before call message assistant earlier trial beside page pages"
    pages = [f"{chat}/{rest}" for rest in ("", "inspect/", "export/markdown/", "present/")]
    pages += [f"{chat}/before/{Message.objects.last().pk}/", "/search/", "/conversations/", log]
    pages += ["/admin/chatapp/assistant/add/"]
    asked = [("get", page, {name: number, "q": "zz"}) for page in pages for name in names.split()]
    filters = {
        "toolcall": "error_of",
        "modelcall": "assistant",
        "rating": "assistant",
    }  # The rest are Django's.
    asked += [("get", f"/admin/chatapp/{rows}/", {name: number}) for rows, name in filters.items()]
    asked += [("post", "/admin/", {"run": number}), ("post", "/admin/chatapp/check/save/", {"leaf": number})]
    paths = ["messages/{}/model-call", "model-calls/{}", "calls/{}/json", "account/connections/{}/connect"]
    asked += [("get", f"/{path.format(number)}/", {}) for path in paths]
    boss.raise_request_exception = False
    failed = [
        (url[:60], *data) for how, url, data in asked if getattr(boss, how)(url, data).status_code >= 500
    ]
    assert failed == []
