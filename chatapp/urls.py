from allauth.account import views as allauth
from allauth.account.decorators import secure_admin_login
from django.contrib import admin
from django.contrib.auth.decorators import login_not_required
from django.urls import include, path, register_converter
from django.views.generic import RedirectView
from django.views.i18n import set_language

from chatapp.present import views
from chatapp.render.addresses import NumberConverter
from chatapp.views import (
    accounts,
    answers,
    chat,
    connections,
    diagrams,
    exchange,
    files,
    health,
    inspect,
    manage,
    outputs,
    search,
    secrets,
    sharing,
    sidebar,
    sso,
    tokens,
)

register_converter(NumberConverter, "number")

# The admin's own login form has no rate limit, so it hands over to allauth's.
admin.site.login = secure_admin_login(admin.site.login)  # type: ignore[method-assign]

urlpatterns = [
    path("", chat.new_conversation, name="new-conversation"),
    path("c/<uuid:id>/", chat.conversation, name="conversation"),
    path("conversations/", sidebar.conversation_list, name="conversation-list"),
    path("c/<uuid:id>/before/<number:before>/", chat.earlier, name="earlier"),
    path("c/<uuid:id>/answers/<number:last>/", answers.markdown, name="answer"),
    path("c/<uuid:id>/rename/", manage.rename, name="rename"),
    path("c/<uuid:id>/pin/", manage.pin, name="pin"),
    path("c/<uuid:id>/delete/", manage.delete, name="delete"),
    path("search/", search.page, name="search"),
    path("c/<uuid:id>/share/", sharing.links, name="share"),
    path("s/<slug:token>/", sharing.shared, name="shared"),
    path("s/<slug:token>/present/", sharing.present, name="shared-present"),
    path("s/<slug:token>/calls/<number:id>/<slug:field>/", sharing.call_value, name="shared-call-value"),
    path("s/<slug:token>/answers/<number:last>/", sharing.answer, name="shared-answer"),
    path("s/<slug:token>/files/<slug:hash>/", sharing.file, name="shared-file"),
    path(
        "s/<slug:token>/calls/<number:id>/outputs/<number:number>/<slug:part>/",
        sharing.output,
        name="shared-output",
    ),
    path("c/<uuid:id>/files/", files.upload, name="upload"),
    path("c/<uuid:id>/files/discard/", files.discard, name="discard-upload"),
    path("c/<uuid:id>/files/reread/", files.reread, name="reread-upload"),
    path("c/<uuid:id>/files/<slug:hash>/", files.download, name="file"),
    path("c/<uuid:id>/export/<slug:format>/", exchange.export, name="export"),
    path("c/<uuid:id>/diagrams/<number:message>/<slug:hash>.svg", diagrams.picture, name="diagram"),
    path(
        "s/<slug:token>/diagrams/<number:message>/<slug:hash>.svg",
        diagrams.shared_picture,
        name="shared-diagram",
    ),
    path("import/", exchange.import_, name="import"),
    path("c/<uuid:id>/inspect/", inspect.runs, name="inspect"),
    path("c/<uuid:id>/present/", views.page, name="present"),
    path("c/<uuid:id>/present/compare/", views.compare, name="present-compare"),
    path("model-calls/<number:id>/", inspect.model_call, name="model-call"),
    path("model-calls/<number:id>/request.json", inspect.request_body, name="request-body"),
    path("messages/<number:id>/model-call/", inspect.model_call, {"by": "response"}, name="model-call-of"),
    path("messages/<number:id>/json/", inspect.turn_shapes, name="turn-shapes"),
    path("calls/<number:id>/json/", inspect.call_shapes, name="call-shapes"),
    path("calls/<number:id>/connect/", connections.start_for_call, name="connect-for-call"),
    path("calls/<number:id>/holder/", inspect.call_holder, name="call-holder"),
    path("calls/<number:id>/<slug:field>/", inspect.call_value, name="call-value"),
    path("calls/<number:id>/outputs/<number:number>/<slug:part>/", outputs.output, name="output"),
    path("setup/<str:token>/", accounts.setup, name="setup"),
    path("invitation/<slug:token>/", accounts.accept_invitation, name="invitation"),
    path("account/", accounts.account, name="account"),
    path("account/tokens/", tokens.change, name="tokens"),
    path("account/secrets/", secrets.save, name="save-secrets"),
    path("account/secrets/remove/", secrets.remove, name="remove-secret"),
    path("account/connections/<number:id>/connect/", connections.start, name="connect"),
    path("account/connections/<number:id>/disconnect/", connections.disconnect, name="disconnect"),
    path("oauth/<slug:issuer>/callback/", connections.callback, name="connection-callback"),
    path("language/", login_not_required(set_language), name="set_language"),
    path("accounts/password/change/", allauth.password_change, name="account_change_password"),
    path("accounts/password/set/", RedirectView.as_view(pattern_name="account"), name="account_set_password"),
    path("accounts/password/reset/<uidb64>/<token>/", accounts.reset_password, name="password-reset"),
    path("accounts/oidc/<slug:provider_id>/login/", sso.start, name="openid_connect_login"),
    path("accounts/oidc/<slug:provider_id>/login/callback/", sso.callback, name="openid_connect_callback"),
    path("accounts/login/", sso.may_leave_for_provider(allauth.login), name="account_login"),
    path("accounts/logout/", allauth.logout, name="account_logout"),
    path("accounts/signup/", allauth.signup, name="account_signup"),
    path("accounts/inactive/", allauth.account_inactive, name="account_inactive"),
    path("api/", include("chatapp.api.urls")),
    path("admin/", admin.site.urls),
    path("healthz", health.healthz, name="healthz"),
]
