"""The standalone server's settings. Operators change them through the environment: see docs/settings.md."""

import re
from urllib.parse import urlsplit

from chatapp import content_policy, folders
from chatapp import environment as env
from chatapp.standalone import static_files

_config = env.tooltrail_config()
globals().update(_config.model_dump(by_alias=True))
globals().update(env.mail_settings(_config.url))
TOOLTRAIL_HOME = _config.home
TOOLTRAIL_OIDC_DOMAINS = [domain.lower().lstrip("@") for domain in env.items("TOOLTRAIL_OIDC_DOMAINS")]
_root = f"{urlsplit(_config.url).path}/"

DEBUG = False
SECRET_KEY = folders.kept_secret(TOOLTRAIL_HOME / "secret-key")  # No backup holds it.
ROOT_URLCONF = "chatapp.standalone.urls"
ASGI_APPLICATION = "chatapp.asgi.application"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "chatapp",
    "chatapp.standalone",  # Before Django's apps, whose commands it replaces.
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "csp",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "chatapp.standalone.middleware.Compress",
    "servestatic.middleware.ServeStaticMiddleware",
    "chatapp.standalone.middleware.never_cache",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "chatapp.standalone.middleware.browser_time_zone",
    "chatapp.standalone.body_middleware.BodyMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [folders.PACKAGE / "standalone/templates", folders.ROOT / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]

REDIS_URL = env.text("REDIS_URL")
if REDIS_URL:
    CHANNEL_LAYERS = {
        "default": {
            "BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer",
            "CONFIG": {"hosts": [REDIS_URL], "prefix": "tooltrail"},
        }
    }
TOOLTRAIL_DATABASE = env.database(TOOLTRAIL_HOME)
DATABASES = {"default": TOOLTRAIL_DATABASE}
TOOLTRAIL_TOOLS_POOL = env.tools_pool() if "pool" in TOOLTRAIL_DATABASE["OPTIONS"] else None
# Login attempts are counted here, so it must outlive a restart and never be crowded out.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "chatapp_cache",
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    }
}

MEDIA_ROOT = TOOLTRAIL_HOME / "files"
STORAGES = {
    "default": {"BACKEND": "chatapp.models.storage.AtomicStorage"},
    "tooltrail": {"BACKEND": "chatapp.models.storage.AtomicStorage"},
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}

STATIC_URL = _root + static_files.PATH
STATICFILES_DIRS = [static_files.FOLDER]
SERVESTATIC_USE_FINDERS = True
SERVESTATIC_MAX_AGE = 0
SERVESTATIC_ADD_HEADERS_FUNCTION = static_files.let_browsers_keep_ours

LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("vi", "Tiếng Việt")]
LANGUAGE_COOKIE_AGE = 365 * 24 * 60 * 60
LOCALE_PATHS = [folders.PACKAGE / "locale"]
NUMBER_GROUPING = 3  # Django's Vietnamese formats name a separator, but no group size.
TIME_ZONE = "UTC"

LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = ACCOUNT_LOGOUT_REDIRECT_URL = _root
AUTHENTICATION_BACKENDS = [
    "allauth.account.auth_backends.AuthenticationBackend",
    "django.contrib.auth.backends.ModelBackend",  # allauth finds neither of two names alike but for case.
]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
ACCOUNT_ADAPTER = "chatapp.standalone.accounts.AccountAdapter"
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_SESSION_REMEMBER = True
ACCOUNT_RATE_LIMITS = {"login": None, "login_failed": None}  # See standalone/failed_logins.py.
ALLAUTH_TRUSTED_PROXY_COUNT = env.number("TOOLTRAIL_PROXIES", 0, least=0)
SOCIALACCOUNT_ADAPTER = "chatapp.standalone.sso.SocialAdapter"
_oidc_apps = []
SSO_FORM_TARGETS = []
_issuer = env.oidc_issuer()
if _issuer:
    _oidc_apps.append(
        {
            "provider_id": "sso",
            "name": env.text("TOOLTRAIL_OIDC_NAME", "SSO"),
            "client_id": env.text("TOOLTRAIL_OIDC_CLIENT_ID"),
            "secret": env.text("TOOLTRAIL_OIDC_CLIENT_SECRET"),
            "settings": {"server_url": _issuer, "oauth_pkce_enabled": True},
        }
    )
    SSO_FORM_TARGETS = ["https:", f"{urlsplit(_issuer).scheme}://{urlsplit(_issuer).netloc}"]
SOCIALACCOUNT_PROVIDERS = {
    "openid_connect": {"provider_class": "chatapp.standalone.oidc.Provider", "APPS": _oidc_apps}
}

ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
if _config.url:
    _host = urlsplit(_config.url).hostname or ""
    ALLOWED_HOSTS.append(f"[{_host}]" if ":" in _host else _host)
    CSRF_TRUSTED_ORIGINS = [_config.origin]
if _root != "/":  # Another Django site on this host would have cookies of the usual names.
    SESSION_COOKIE_NAME = "tooltrail_sessionid"
    CSRF_COOKIE_NAME = "tooltrail_csrftoken"
    LANGUAGE_COOKIE_NAME = "tooltrail_language"
    SESSION_COOKIE_PATH = CSRF_COOKIE_PATH = LANGUAGE_COOKIE_PATH = _root
    MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"  # Its cookie has one name.
if _config.url.startswith("https:"):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = True
    SECURE_SSL_HOST = urlsplit(_config.url).netloc
    SECURE_REDIRECT_EXEMPT = [f"^{re.escape(_root[1:])}healthz$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 60 * 60
    # HSTS for subdomains, and preloading, bind a whole domain. That is for its owner to decide, not us.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
CONTENT_SECURITY_POLICY = {"DIRECTIVES": content_policy.DIRECTIVES}

# The longest message must fit in a frame even if each character is escaped as a surrogate pair.
DAPHNE_WEBSOCKET_MAX_MESSAGE_SIZE = DAPHNE_WEBSOCKET_MAX_FRAME_SIZE = max(
    _config.max_message_chars * 12 + 10_000, 2**20
)

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {
            "class": "tools.masking.LogFormatter",
            "format": "%(asctime)s %(levelname)s %(name)s %(message)s",
        }
    },
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        "chatapp": {"level": "INFO"},
        "tools.process": {"level": "INFO"},
        "django": {"level": "ERROR"},
        "channels_redis": {"level": "CRITICAL"},
    },
}
