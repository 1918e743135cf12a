"""The standalone server's URLs: Tooltrail's own, with signing in and the admin around them."""

from urllib.parse import urlsplit

from allauth.account import views as allauth
from django.contrib import admin
from django.contrib.auth.decorators import login_not_required
from django.urls import URLPattern, URLResolver, include, path
from django.views.generic import RedirectView
from django.views.i18n import set_language

from chatapp.conf import config
from chatapp.standalone import accounts, sso
from chatapp.views.accounts import account

_routes: list[URLPattern | URLResolver] = [
    path("account/", sso.may_leave_for_provider(account), name="account"),  # Here it can connect SSO too.
    path("", include("chatapp.urls")),
    path("setup/<str:token>/", accounts.setup, name="setup"),
    path("invitation/<slug:token>/", accounts.accept_invitation, name="invitation"),
    path("language/", login_not_required(set_language), name="set_language"),
    path("accounts/password/change/", allauth.password_change, name="account_change_password"),
    path("accounts/password/set/", RedirectView.as_view(pattern_name="account"), name="account_set_password"),
    path("accounts/password/forgot/", accounts.forgot_password, name="forgot-password"),
    path("accounts/password/reset/<uidb64>/<token>/", accounts.reset_password, name="password-reset"),
    path("accounts/oidc/<slug:provider_id>/login/", sso.start, name="openid_connect_login"),
    path("accounts/oidc/<slug:provider_id>/login/callback/", sso.callback, name="openid_connect_callback"),
    path("accounts/login/", sso.may_leave_for_provider(allauth.login), name="account_login"),
    path("accounts/logout/", allauth.logout, name="account_logout"),
    path("accounts/signup/", allauth.signup, name="account_signup"),
    path("accounts/inactive/", allauth.account_inactive, name="account_inactive"),
    path("admin/", admin.site.urls),
]
_prefix = f"{urlsplit(config().url).path}/".removeprefix("/")
urlpatterns = [path(_prefix, include(_routes))]
