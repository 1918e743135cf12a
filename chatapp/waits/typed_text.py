"""Telling a person, in their language, why what they typed is too long, or doesn't fit a schema."""

from django.utils.translation import gettext as _

from chatapp.claude.blocks import to_json
from chatapp.conf import config
from chatapp.errors import Refused
from tools.schema.inputs import Fault, InvalidInput
from tools.text import clean, shorten


def explain(error: InvalidInput) -> str:
    return shorten(" ".join(_sentence(fault) for fault in error.faults), 2000)


def _sentence(fault: Fault) -> str:
    by_keyword = {
        "type": _("“%(field)s” must be of the type %(rule)s."),
        "enum": _("“%(field)s” must be one of %(rule)s."),
        "minimum": _("“%(field)s” must be at least %(rule)s."),
        "maximum": _("“%(field)s” must be at most %(rule)s."),
        "exclusiveMinimum": _("“%(field)s” must be more than %(rule)s."),
        "exclusiveMaximum": _("“%(field)s” must be less than %(rule)s."),
        "minLength": _("“%(field)s” must have at least %(rule)s characters."),
        "maxLength": _("“%(field)s” must have at most %(rule)s characters."),
        "required": _("“%(field)s” must have the fields %(rule)s."),
    }
    words = by_keyword.get(fault.keyword, _("“%(field)s” breaks this rule: %(keyword)s %(rule)s."))
    return words % {
        "field": ".".join(map(str, fault.path)) or _("input"),
        "keyword": fault.keyword,
        "rule": shorten(to_json(fault.expected), 300),
    }


def checked_length(text: str) -> str:
    limit = config().max_message_chars
    if len(text) > limit:
        message = _(
            "The message has %(length)s characters. The limit is %(limit)s (TOOLTRAIL_MAX_MESSAGE_CHARS)."
        )
        raise Refused(message % {"length": f"{len(text):,}", "limit": f"{limit:,}"}, "text")
    return clean(text)
