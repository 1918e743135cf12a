from django import template

from chatapp.conf import config

register = template.Library()


@register.simple_tag
def sends_mail() -> bool:
    """For the sign-in page, whose view is allauth's."""
    return config().mail
