"""The system prompt and the tools that a run offers."""

from functools import cache

from django.conf import settings

from chatapp.models import Prompt
from chatapp.runs.options import Options
from tools.definition import Tool
from tools.loading import BUILTIN, load_tools

# It holds no date: any change to it voids the prompt cache and every earlier thinking block.
SYSTEM = (
    "You are Claude, talking with a user in Tooltrail, a web chat that renders Markdown and shows "
    "every tool call. When you need several tool calls that don't depend on one another, make them "
    "all in the same response, so that they run in parallel."
)


@cache
def installed_tools() -> dict[str, Tool]:
    return load_tools([*BUILTIN, *settings.TOOLTRAIL_TOOLS], settings.TOOLTRAIL_TOOLS_FOLDER)


@cache
def demo_tools() -> dict[str, Tool]:
    sources = ["tools.builtin.clock", "tools.builtin.calculator", "tools.builtin.demo"]
    return load_tools(sources, settings.TOOLTRAIL_HOME)


def tools_for(options: Options) -> dict[str, Tool]:
    return demo_tools() if options.is_demo else installed_tools()


def prompt_for(options: Options) -> Prompt:
    tools = tools_for(options)
    return Prompt.of(SYSTEM, [tools[name].definition for name in sorted(tools)])
