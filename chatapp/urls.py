"""Tooltrail's addresses, under whatever prefix a site includes them. chatapp.routing adds the socket's."""

from django.urls import URLPattern, include, path, register_converter

from chatapp.present import views as present
from chatapp.render.guard import Audience, guarded
from chatapp.render.http import NumberConverter
from chatapp.views import (
    accounts,
    approvals,
    chat,
    connections,
    diagrams,
    exchange,
    files,
    fonts,
    health,
    inspect,
    panel,
    search,
    secrets,
    sharing,
    sidebar,
)

register_converter(NumberConverter, "tooltrail_number")


app_name = "tooltrail"


def _for(audience: Audience, routes: list[URLPattern]) -> list[URLPattern]:
    return [
        path(str(each.pattern), guarded(each.callback, audience), each.default_args, each.name or "")
        for each in routes
    ]


_own = [
    path("", chat.new_conversation, name="new-conversation"),
    path("c/<uuid:id>/", chat.conversation, name="conversation"),
    path("conversations/", sidebar.conversation_list, name="conversation-list"),
    path("c/<uuid:id>/before/<tooltrail_number:before>/", chat.earlier, name="earlier"),
    path("c/<uuid:id>/steps/<tooltrail_number:gap>/", chat.steps, name="steps"),
    path("c/<uuid:id>/answers/<tooltrail_number:last>/", chat.answer, name="answer"),
    path("c/<uuid:id>/rename/", chat.rename, name="rename"),
    path("c/<uuid:id>/pin/", chat.pin, name="pin"),
    path("c/<uuid:id>/delete/", chat.delete, name="delete"),
    path("search/", search.page, name="search"),
    path("c/<uuid:id>/share/", sharing.links, name="share"),
    path("c/<uuid:id>/files/", files.upload, name="upload"),
    path("c/<uuid:id>/files/discard/", files.discard, name="discard-upload"),
    path("c/<uuid:id>/files/reread/", files.reread, name="reread-upload"),
    path("c/<uuid:id>/files/<slug:hash>/", files.download, name="file"),
    path("c/<uuid:id>/export/<slug:format>/", exchange.export, name="export"),
    path("c/<uuid:id>/diagrams/<tooltrail_number:message>/<slug:hash>.svg", diagrams.picture, name="diagram"),
    path("import/", exchange.import_, name="import"),
    path("c/<uuid:id>/inspect/", inspect.runs, name="inspect"),
    path("c/<uuid:id>/present/", present.page, name="present"),
    path("c/<uuid:id>/present/compare/", present.compare, name="present-compare"),
    path("model-calls/<tooltrail_number:id>/", inspect.model_call, name="model-call"),
    path("model-calls/<tooltrail_number:id>/request.json", inspect.request_body, name="request-body"),
    path(
        "messages/<tooltrail_number:id>/model-call/",
        inspect.model_call,
        {"by": "response"},
        name="model-call-of",
    ),
    path("messages/<tooltrail_number:id>/json/", inspect.turn_shapes, name="turn-shapes"),
    path("calls/<tooltrail_number:id>/json/", inspect.call_shapes, name="call-shapes"),
    path("calls/<tooltrail_number:id>/connect/", connections.start_for_call, name="connect-for-call"),
    path("calls/<tooltrail_number:id>/calls/", chat.sub_calls, name="sub-calls"),
    path("calls/<tooltrail_number:id>/holder/", inspect.call_holder, name="call-holder"),
    path("calls/<tooltrail_number:id>/<slug:field>/", inspect.call_value, name="call-value"),
    path(
        "calls/<tooltrail_number:id>/outputs/<tooltrail_number:number>/<slug:part>/",
        files.output,
        name="output",
    ),
    path("account/", accounts.account, name="account"),
    path("account/tools/", accounts.choose_tools, name="choose-tools"),
    path("account/tokens/", accounts.change_tokens, name="tokens"),
    path("account/secrets/", secrets.save, name="save-secrets"),
    path("account/secrets/remove/", secrets.remove, name="remove-secret"),
    path("account/connections/<tooltrail_number:id>/connect/", connections.start, name="connect"),
    path("account/connections/<tooltrail_number:id>/disconnect/", connections.disconnect, name="disconnect"),
    path("oauth/<slug:issuer>/callback/", connections.callback, name="connection-callback"),
]
_panel = [
    path("panel/<str:ticket>/", panel.last_chat, name="panel"),
    path("panel/<str:ticket>/new/", panel.chat, name="panel-new"),
    path("panel/<str:ticket>/c/<uuid:id>/", panel.chat, name="panel-conversation"),
]
_inbox = [  # An approver needn't be allowed to chat.
    path("approvals/", approvals.inbox, name="approvals"),
    path("approvals/decided/", approvals.decided, name="decided"),
    path("approvals/<tooltrail_number:id>/", approvals.decide, name="decide"),
    path("account/mail/", accounts.choose_mail, name="choose-mail"),
]
_public = [
    path("s/<slug:token>/", sharing.shared, name="shared"),
    path("s/<slug:token>/present/", present.shared_page, name="shared-present"),
    path(
        "s/<slug:token>/calls/<tooltrail_number:id>/<slug:field>/",
        sharing.call_value,
        name="shared-call-value",
    ),
    path("s/<slug:token>/answers/<tooltrail_number:last>/", sharing.answer, name="shared-answer"),
    path("s/<slug:token>/files/<slug:hash>/", sharing.file, name="shared-file"),
    path(
        "s/<slug:token>/calls/<tooltrail_number:id>/outputs/<tooltrail_number:number>/<slug:part>/",
        sharing.output,
        name="shared-output",
    ),
    path(
        "s/<slug:token>/diagrams/<tooltrail_number:message>/<slug:hash>.svg",
        diagrams.shared_picture,
        name="shared-diagram",
    ),
    path("healthz", health.healthz, name="healthz"),
    path("maths.ttf", fonts.maths, name="maths-font"),
]
urlpatterns = [
    *_for("users", _own),
    *_for("panel", _panel),
    *_for("signed in", _inbox),
    *_for("anyone", _public),
    path("api/", include("chatapp.api.urls")),
]
