from allauth.account import views as allauth
from allauth.account.decorators import secure_admin_login
from django.contrib import admin
from django.urls import path

from chatapp.views import accounts, chat, exchange, files, health, inspect

# The admin's own login form has no rate limit, so it hands over to allauth's.
admin.site.login = secure_admin_login(admin.site.login)  # type: ignore[method-assign]

urlpatterns = [
    path("", chat.new_conversation, name="new-conversation"),
    path("c/<uuid:id>/", chat.conversation, name="conversation"),
    path("conversations/", chat.conversation_list, name="conversation-list"),
    path("c/<uuid:id>/files/<slug:hash>/", files.download, name="file"),
    path("c/<uuid:id>/export/<slug:format>/", exchange.export, name="export"),
    path("import/", exchange.import_, name="import"),
    path("c/<uuid:id>/inspect/", inspect.runs, name="inspect"),
    path("model-calls/<int:id>/", inspect.model_call, name="model-call"),
    path("model-calls/<int:id>/request.json", inspect.request_body, name="request-body"),
    path("messages/<int:id>/json/", inspect.turn_shapes, name="turn-shapes"),
    path("calls/<int:id>/json/", inspect.call_shapes, name="call-shapes"),
    path("calls/<int:id>/<slug:field>/", inspect.call_value, name="call-value"),
    path("setup/<str:token>/", accounts.setup, name="setup"),
    path("accounts/login/", allauth.login, name="account_login"),
    path("accounts/logout/", allauth.logout, name="account_logout"),
    path("accounts/signup/", allauth.signup, name="account_signup"),
    path("accounts/inactive/", allauth.account_inactive, name="account_inactive"),
    path("admin/", admin.site.urls),
    path("healthz", health.healthz),
]
