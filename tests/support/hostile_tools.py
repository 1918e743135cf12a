"""Tools that would harm whatever process they run in."""

import ctypes
import enum
import multiprocessing
import os
import re
import subprocess
import sys
import threading
import time

from django.contrib.auth.models import Group
from django.db import transaction

from tests.support.tools import Marks, block
from tools import File, Table, ToolContext, tool

Marks().note("imported")
if Marks().count("die at start"):
    threading.Timer(0.2, os._exit, [3]).start()

HARMS = {
    "lock": lambda: re.match(r"(a+)+$", "a" * 64 + "!"),
    "exit": lambda: os._exit(7),
    "segfault": lambda: ctypes.string_at(0),
    "hang": threading.Event().wait,
}


@tool(read_only=True, timeout=6)
def harm(how: str, context: ToolContext, after: str = ""):
    """Do harm, once the calls named in `after` have begun."""
    marks = Marks()
    marks.note(context.tool_use_id)
    while not all(marks.count(each) for each in after.split()):
        time.sleep(0.01)
    HARMS[how]()


@tool(timeout=6)
async def block_the_loop(context: ToolContext):
    """Block until released."""
    return block(context)


@tool
async def block_the_loop_patiently(context: ToolContext):
    """The same, with time for a new process to start on a busy machine."""
    return block(context)


@tool(read_only=True)
def take_memory(context: ToolContext):
    """Hold 2 GB until released."""
    taken = b"x" * 2_000_000_000
    return [block(context), len(taken)]


@tool(read_only=True)
def pid():
    """Print, and tell the process's id."""
    print("Printed by a tool")
    return os.getpid()


@tool
def start_a_program():
    """Leave a process running."""
    return subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"]).pid


@tool
def give_up_on_a_worker():
    """Leaving the block sends the worker SIGTERM."""
    with multiprocessing.Pool(1) as pool:
        pool.apply_async(time.sleep, [600]).wait(0.5)
    return "Gave up"


class Keys(enum.StrEnum):
    CRM = "CRM_TOKEN"


@tool(secrets=[Keys.CRM])
def with_an_enum(context: ToolContext):
    """The server can't import its secret's name."""


class Report(File):
    """The server can't import it."""


@tool(read_only=True)
def large():
    """Return the largest file and the longest table."""
    return [Report(b"x" * 50_000_000, name="a.bin"), Table({"n": n} for n in range(500_000))]


@tool
def add_one(context: ToolContext, wait: bool = False):
    """Read and then write in one transaction, with an order that no second reading would repeat."""
    with transaction.atomic():
        list(Group.objects.order_by("?"))
        group = Group.objects.create(name=context.tool_use_id)
        if wait:
            block(context)
    return group.name
