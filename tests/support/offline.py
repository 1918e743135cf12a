"""Importing this keeps the process on loopback, so that no test can reach a real service."""

import os
import ssl
import sys
from pathlib import Path

import dotenv

ROOT = Path(__file__).parents[2]
KEY = "test-key-not-real"
OURS = (
    "ANTHROPIC_",
    "TOOLTRAIL_",
    "DATABASE_URL",
    "REDIS_URL",
    "DJANGO_SETTINGS_MODULE",
    "AWS_",
    "CLOUD_ML_",
    "OTEL_",
)


def clean_environment(home):
    """The present environment without the developer's settings. Blank values outrank their `.env` file."""
    kept = {
        k: v for k, v in os.environ.items() if not k.startswith(OURS) and not k.lower().endswith("_proxy")
    }
    return {
        **kept,
        **dict.fromkeys(dotenv.dotenv_values(ROOT / ".env", encoding="utf-8-sig"), ""),
        "TOOLTRAIL_HOME": str(home),
        "TOOLTRAIL_TOOLS": "tests.support.tools",
        "TOOLTRAIL_TITLES": "off",  # Or each chat's first answer would be followed by one more request.
        "ANTHROPIC_API_KEY": KEY,
        "AWS_EC2_METADATA_DISABLED": "true",
        "PYTHONPATH": str(ROOT),
        "PYTHONDONTWRITEBYTECODE": "",  # Or each server would take many seconds to start.
    }


def refuse_other_hosts(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in (None, "127.0.0.1", "::1", "localhost", b"127.0.0.1", b"localhost"):
        raise PermissionError(f"Tests may not reach {host}")


sys.addaudithook(refuse_other_hosts)
# Nothing on loopback has a public certificate, and loading those takes 50 ms for each HTTP client.
ssl.SSLContext.load_default_certs = lambda *arguments: None
