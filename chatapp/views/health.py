from django.db import Error
from django.http import HttpRequest, HttpResponse

from chatapp.conf import is_standalone
from chatapp.db import full_disk
from chatapp.models import Run
from chatapp.render.http import plain_text
from chatapp.server import runtime


def healthz(request: HttpRequest) -> HttpResponse:
    running = runtime.running
    if running is None and not is_standalone():
        return plain_text("This is no ASGI server that mounts Tooltrail.\n", 503)
    if running and running.is_stopping:
        return plain_text("The server is shutting down.\n", 503)
    if full_disk.is_full():
        return plain_text("The disk is full.\n", 503)
    try:
        Run.objects.exists()
    except Error:
        return plain_text("The database can't be reached.\n", 503)
    if running and running.failing:
        return plain_text(f"A background task has failed: {', '.join(sorted(running.failing))}.\n", 503)
    if running and running.tool_process.keeps_failing:
        return plain_text("The tool process keeps dying, or can't load the tools.\n", 503)
    return plain_text("ok\n")
