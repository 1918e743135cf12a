"""Telling a person, in their language, why what they typed doesn't fit a tool's input or a server's form."""

from django.utils.translation import gettext as _

from chatapp.claude.blocks import to_json
from tools.schema.inputs import Fault, InvalidInput
from tools.text import shorten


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
