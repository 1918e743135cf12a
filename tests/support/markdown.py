from chatapp.render import markdown
from tests.support.tab import soup


def page(text):
    return soup("".join(markdown.render(text)))
