"""An ordinary site's settings, for a developer's machine. Two lines are there for Tooltrail."""

import os
from pathlib import Path

from django.core.management.utils import get_random_secret_key
from filelock import FileLock

BASE_DIR = Path(os.environ.get("HELPDESK_DATA") or Path(__file__).resolve().parents[1] / ".data")
BASE_DIR.mkdir(mode=0o700, exist_ok=True)
with FileLock(BASE_DIR / "secret-key.lock"):  # Workers that start together must get the same key.
    if not (BASE_DIR / "secret-key").exists():
        (BASE_DIR / "secret-key").write_text(get_random_secret_key())
SECRET_KEY = (BASE_DIR / "secret-key").read_text()
DEBUG = True
SITE_URL = os.environ.get("HELPDESK_URL", "http://127.0.0.1:8000")

INSTALLED_APPS = [
    "daphne",  # It makes runserver an ASGI server.
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "desk",
    "chatapp",  # Tooltrail
]
TOOLTRAIL_TOOLS = ["desk.tools", "desk.handbook"]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": BASE_DIR / "db.sqlite3"}}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
ROOT_URLCONF = "helpdesk.urls"
ASGI_APPLICATION = "helpdesk.asgi.application"
STATIC_URL = "static/"
TIME_ZONE = "Europe/Lisbon"

AUTH_USER_MODEL = "desk.User"
LOGIN_URL = LOGOUT_REDIRECT_URL = "login"
LOGIN_REDIRECT_URL = "tickets"
