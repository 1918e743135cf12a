"""The least Django site that gives django-ag-ui a login and its stores."""

import os

SECRET_KEY = os.environ["BENCHMARK_SECRET_KEY"]
ALLOWED_HOSTS = ["127.0.0.1"]
ROOT_URLCONF = "ag_ui_urls"
INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django_spec_agents.contrib.store",
]
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
]
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": "db.sqlite3",
        # As Tooltrail sets them.
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": 20,
            "init_command": "PRAGMA journal_mode=WAL",
        },
    }
}
DJANGO_AG_UI = {"MODEL": "anthropic:claude-sonnet-5-6"}
if "BENCHMARK_CACHE" in os.environ:
    DJANGO_AG_UI["MODEL_SETTINGS"] = {"anthropic_cache": True}
