from django.contrib.auth.decorators import login_required
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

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
