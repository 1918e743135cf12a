from allauth.account import views as allauth
from allauth.account.decorators import secure_admin_login
from django.contrib import admin
from django.urls import path

from chatapp.views import accounts, chat, health

# The admin's own login form has no rate limit, so it hands over to allauth's.
admin.site.login = secure_admin_login(admin.site.login)  # type: ignore[method-assign]

urlpatterns = [
    path("", chat.new_conversation, name="new-conversation"),
    path("c/<uuid:id>/", chat.conversation, name="conversation"),
    path("conversations/", chat.conversation_list, name="conversation-list"),
    path("calls/<int:id>/<str:field>/", chat.call_value, name="call-value"),
    path("setup/<str:token>/", accounts.setup, name="setup"),
    path("accounts/login/", allauth.login, name="account_login"),
    path("accounts/logout/", allauth.logout, name="account_logout"),
    path("accounts/signup/", allauth.signup, name="account_signup"),
    path("accounts/inactive/", allauth.account_inactive, name="account_inactive"),
    path("admin/", admin.site.urls),
    path("healthz", health.healthz),
]
