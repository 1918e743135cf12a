"""The libraries that the fork server imports, once, for all of its children."""

import gc
import importlib

LIBRARIES = [
    *("anthropic", "mcp", "mcp.client.streamable_http", "httpx2", "aiohttp", "jsonschema", "pydantic"),
    *("genai_prices.data", "pypdf", "PIL.Image", "pillow_heif", "psycopg", "redis", "requests", "jwt"),
    *("django.db.models", "django.forms", "django.template.defaulttags", "django.contrib.admin"),
    *("django.core.management", "twisted.web.http", "twisted.internet.endpoints", "tests.support.forking"),
]

gc.disable()  # Imports make many objects and almost no garbage.
for name in LIBRARIES:
    importlib.import_module(name)
gc.freeze()
gc.enable()
