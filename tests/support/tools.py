"""The tools that test servers offer. They talk to tests through files, which works across processes."""

import asyncio
import io
import os
import threading
import time
from pathlib import Path

import PIL.Image

import tests.support.offline  # noqa: F401
from tests.support import PATIENCE
from tools import Image, ToolContext, tool

BARRIER = threading.Barrier(32)


class Marks:
    """A folder in which calls note their starts, and tests let them finish."""

    def __init__(self, home=None):
        self.folder = Path(home or os.environ["TOOLTRAIL_HOME"]) / "marks"
        self.folder.mkdir(exist_ok=True, parents=True)

    def note(self, name):
        with (self.folder / name).open("a") as file:
            file.write("x")

    def count(self, name):
        file = self.folder / name
        return len(file.read_text()) if file.exists() else 0

    def release(self, *ids):
        for id_ in ids:
            self.note(f"{id_}.go")

    def forget(self, id_):
        for name in id_, f"{id_}.go":
            (self.folder / name).unlink(missing_ok=True)

    def holds(self, id_):
        return self.count(id_) and not self.count(f"{id_}.go")


def block(context):
    marks = Marks()
    marks.note(context.tool_use_id)
    deadline = time.monotonic() + 60
    while marks.holds(context.tool_use_id) and time.monotonic() < deadline:
        time.sleep(0.01)
    return f"result of {context.tool_use_id}"


@tool(read_only=True)
def echo(value):
    """Return the value."""
    return value


@tool(read_only=True)
def repeat(text: str, times: int):
    """Repeat the text."""
    return text * times


@tool
def fail(message: str):
    """Raise."""
    raise ValueError(message)


@tool(read_only=True)
def read(context: ToolContext, key: str = ""):
    """Block until released."""
    return block(context)


@tool
def write(context: ToolContext):
    """Block until released, as a side effect."""
    return block(context)


@tool(timeout=0.05)
def slow_write(context: ToolContext):
    """Time out."""
    return block(context)


@tool
async def fetch(context: ToolContext, progress: str = ""):
    """Wait on the event loop until released."""
    marks = Marks()
    marks.note(context.tool_use_id)
    context.progress(progress)
    try:
        while marks.holds(context.tool_use_id):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
    except asyncio.CancelledError:
        marks.note(f"{context.tool_use_id}.cancelled")
        raise
    return f"result of {context.tool_use_id}"


@tool(needs_approval=True)
def pay(context: ToolContext, to: str = ""):
    """Have a side effect, once approved."""
    Marks().note(context.tool_use_id)
    return f"result of {context.tool_use_id}"


@tool
def meet():
    """Return only if 32 calls are running at once."""
    return BARRIER.wait(PATIENCE)


@tool
def whoami(context: ToolContext):
    """Report the context, using the database."""
    return [
        context.user.username,
        str(context.timezone),
        context.tool_use_id,
        context.user.tooltrail_conversations.count(),
    ]


@tool(read_only=True)
def draw(width: int = 4, count: int = 1):
    """Return images."""
    file = io.BytesIO()
    if width:
        PIL.Image.new("RGB", (width, 40), "teal").save(file, "PNG")
    return ["Drawn", *[Image(file.getvalue())] * count]


@tool
async def freeze(context: ToolContext):
    """Block its event loop until released."""
    return block(context)


@tool(background=True)
def build(context: ToolContext, progress: str = ""):
    """Block until released, as a slow side effect."""
    context.progress(progress)
    return block(context)


@tool(background=True, read_only=True)
async def crawl(context: ToolContext, fails: bool = False):
    """Wait on the event loop until released."""
    result = await fetch(context)
    if fails:
        raise ValueError("The site is down")
    return result


@tool(needs_approval=True)
def send_mail(to: list[str], body: str, copies: int = 1):
    """Return the input, once approved."""
    return {"to": to, "body": body, "copies": copies}
