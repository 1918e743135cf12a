"""Making outside text safe to store, send and show."""

import os
import re

MASK = "[masked]"

_SECRET_NAME = r"key|token|secret|passw|pwd|credential|signature"
_SECRET_VARIABLE = re.compile(rf"{_SECRET_NAME}|(?:^|_)(?:pass|auth|dsn|pat)(?:$|_)", re.IGNORECASE)
_NOT_SECRET = {"PWD", "OLDPWD", "SSH_AUTH_SOCK"}
# Masking a shorter value, such as "1" or "true", would garble every message.
_SHORTEST_SECRET = 6
_URL_PASSWORD = re.compile(r"(://[^\s/:@]*:)([^\s/]+)(?=@)")
_SECRETS_IN_TEXT = [
    _URL_PASSWORD,
    re.compile(r"(://)[\w-]{16,}(?=@)"),
    re.compile(
        rf"([?&;](?:[\w.-]{{0,40}}?(?:{_SECRET_NAME}|auth)[\w.-]{{0,40}}|sig|pass|app_?id|code)=)[^\s&'\"<>)]+",
        re.IGNORECASE,
    ),
    re.compile(r"(\b(?:Bearer|Authorization: Basic) )[\w.~+/=-]{8,}"),
    re.compile(
        rf"((?:{_SECRET_NAME})\w{{0,10}}['\"]?\s?[:=]\s?['\"]?)(?=[a-z._~+/-]{{0,40}}\d)[\w.~+/=-]{{12,}}",
        re.I,
    ),
    re.compile(r"()\bsk-[\w-]{16,}"),
]
_URL = re.compile(r"(?:https?://|\burl: /)[^\s'\"<>]+")
# Some services keep the key in the path. It is told from words and UUIDs by mixed case, or by being hex.
_LONG_WORD = re.compile(r"[\w-]{24,}")


def clean(text: str) -> str:
    """Replace NUL, which PostgreSQL refuses, and lone surrogates, which UTF-8 can't carry."""
    return without_surrogates(text).replace("\0", "\ufffd")


def without_surrogates(text: str) -> str:
    """A pair of them becomes its character, and a lone one the replacement character."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def mask_secrets(text: str) -> str:
    """Hide this process's secret environment values, and keys in URLs and headers."""
    for secret in sorted(_environment_secrets(), key=len, reverse=True):
        text = text.replace(secret, MASK)
    for pattern in _SECRETS_IN_TEXT:
        text = pattern.sub(rf"\1{MASK}", text)
    return _URL.sub(lambda url: _LONG_WORD.sub(_mask_if_random, url[0]), text)


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def _mask_if_random(word: re.Match[str]) -> str:
    is_random = all(re.search(kind, word[0]) for kind in ("[a-z]", "[A-Z]", "[0-9]"))
    if is_random or re.fullmatch("[0-9a-fA-F]+", word[0]):
        return MASK
    return word[0]


def _environment_secrets() -> set[str]:
    secrets = set()
    for name, value in os.environ.items():
        is_limit = value.isdigit() and name.upper().endswith("TOKENS")
        if _SECRET_VARIABLE.search(name) and name not in _NOT_SECRET and not is_limit:
            secrets.add(value.strip())
        secrets.update(password for _, password in _URL_PASSWORD.findall(value))
    return {secret for secret in secrets if len(secret) >= _SHORTEST_SECRET}
