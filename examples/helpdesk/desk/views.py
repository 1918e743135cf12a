from django.contrib.auth.decorators import login_required, permission_required
from django.db.models import QuerySet
from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from desk import handbook
from desk.models import Ticket


def _visible(request: HttpRequest) -> QuerySet[Ticket]:
    """Staff see every ticket, and a customer their own."""
    if request.user.has_perm("desk.view_ticket"):
        return Ticket.objects.all()
    return Ticket.objects.filter(order__customer=request.user.pk)


@login_required
def tickets(request: HttpRequest) -> HttpResponse:
    return render(request, "desk/tickets.html", {"tickets": _visible(request).order_by("pk")})


@login_required
def ticket(request: HttpRequest, pk: int) -> HttpResponse:
    return render(request, "desk/ticket.html", {"ticket": get_object_or_404(_visible(request), pk=pk)})


@permission_required("desk.view_ticket")
def handbook_file(request: HttpRequest, name: str) -> FileResponse:
    path = handbook.files().get(name)
    if path is None:
        raise Http404
    is_pdf = path.suffix.lower() == ".pdf"
    return FileResponse(
        path.open("rb"), content_type="application/pdf" if is_pdf else "text/plain; charset=utf-8"
    )
