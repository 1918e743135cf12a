from django.contrib.auth.decorators import login_not_required
from django.db import Error
from django.http import HttpRequest, HttpResponse

from chatapp.models import Run
from chatapp.server import runtime
from chatapp.views.responses import plain_text


@login_not_required
def healthz(request: HttpRequest) -> HttpResponse:
    try:
        Run.objects.exists()
    except Error:
        return plain_text("The database can't be reached.\n", 503)
    if failing := sorted(runtime.running.failing if runtime.running else ()):
        return plain_text(f"A background task has failed: {', '.join(failing)}.\n", 503)
    return plain_text("ok\n")
