"""Django's settings. Operators change them through the environment: see docs/settings.md."""

from importlib.metadata import distribution
from urllib.parse import urlsplit

from chatapp import environment as env
from chatapp.claude.providers import PROVIDERS

TOOLTRAIL_HOME = env.open_home()
TOOLTRAIL_URL = env.public_origin()
TOOLTRAIL_PROVIDER = env.choice("TOOLTRAIL_PROVIDER", list(PROVIDERS))
TOOLTRAIL_MODEL = env.text(
    "TOOLTRAIL_MODEL", f"{PROVIDERS[TOOLTRAIL_PROVIDER].model_prefix}claude-sonnet-5-6"
)
TOOLTRAIL_MODELS = env.items("TOOLTRAIL_MODELS")
# Both are on by default, but off behind a gateway, which may refuse them.
_is_direct = not env.text("ANTHROPIC_BASE_URL")
TOOLTRAIL_TOOL_SEARCH = env.switch("TOOLTRAIL_TOOL_SEARCH", default=_is_direct)
TOOLTRAIL_CACHE_DIAGNOSTICS = env.switch("TOOLTRAIL_CACHE_DIAGNOSTICS", default=_is_direct)
TOOLTRAIL_MCP_CONFIG = env.path("TOOLTRAIL_MCP_CONFIG") if env.text("TOOLTRAIL_MCP_CONFIG") else None
TOOLTRAIL_TOOLS = env.items("TOOLTRAIL_TOOLS")
TOOLTRAIL_TOOLS_FOLDER = env.folder_of("TOOLTRAIL_TOOLS")
TOOLTRAIL_DAILY_DOLLARS = env.dollars("TOOLTRAIL_DAILY_DOLLARS")
TOOLTRAIL_DAILY_TOKENS = (
    env.number("TOOLTRAIL_DAILY_TOKENS", 0, least=0) if env.text("TOOLTRAIL_DAILY_TOKENS") else None
)
TOOLTRAIL_OIDC_DOMAINS = [domain.lower().lstrip("@") for domain in env.items("TOOLTRAIL_OIDC_DOMAINS")]
LIMITS = env.limits()
TRACES = env.traces()

DEBUG = False
# No backup holds either key.
SECRET_KEY = env.kept_secret(TOOLTRAIL_HOME / "secret-key")
CREDENTIALS_KEY = env.kept_secret(TOOLTRAIL_HOME / "credentials-key")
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
        "DIRS": [env.ROOT / "templates"],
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
TOOLTRAIL_DATABASE = env.database(TOOLTRAIL_HOME)
DATABASES = {"default": TOOLTRAIL_DATABASE}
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
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}

STATIC_URL = "/static/"
# Only for its copy of STIX Two Math, in which a formula's bars and braces stretch.
_MATHS_FONTS = distribution("ziamath").locate_file("ziamath/fonts")
STATICFILES_DIRS = [env.ROOT / "static", ("fonts", _MATHS_FONTS)]
SERVESTATIC_USE_FINDERS = True
SERVESTATIC_MAX_AGE = 0  # Names carry no hash, so browsers must ask whether a file has changed.

LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("vi", "Tiếng Việt")]
LANGUAGE_COOKIE_AGE = 365 * 24 * 60 * 60
LOCALE_PATHS = [env.PACKAGE / "locale"]
NUMBER_GROUPING = 3  # Django's Vietnamese formats name a separator, but no group size.
TIME_ZONE = "UTC"

LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "/"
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
if TOOLTRAIL_URL:
    _host = urlsplit(TOOLTRAIL_URL).hostname or ""
    ALLOWED_HOSTS.append(f"[{_host}]" if ":" in _host else _host)
    CSRF_TRUSTED_ORIGINS = [TOOLTRAIL_URL]
if TOOLTRAIL_URL.startswith("https:"):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = True
    SECURE_SSL_HOST = urlsplit(TOOLTRAIL_URL).netloc
    SECURE_REDIRECT_EXEMPT = ["^healthz$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 60 * 60
    # HSTS for subdomains, and preloading, bind a whole domain. That is for its owner to decide, not us.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'none'"],
        "base-uri": ["'none'"],
        "frame-ancestors": ["'none'"],
        "script-src": ["'self'"],
        "style-src": ["'self'"],
        "img-src": ["'self'"],
        "font-src": ["'self'"],
        "connect-src": ["'self'"],
        "form-action": ["'self'"],
    }
}

# The longest message must fit in a frame even if each character is escaped as a surrogate pair.
DAPHNE_WEBSOCKET_MAX_MESSAGE_SIZE = DAPHNE_WEBSOCKET_MAX_FRAME_SIZE = max(
    LIMITS.max_message_chars * 12 + 10_000, 2**20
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
