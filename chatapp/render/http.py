"""Responses that several views give."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render


def explain(request: HttpRequest, heading: str, advice: str, status: int, quote: str = "") -> HttpResponse:
    """The page for a link or a sign-in that didn't work: what happened, and what to do."""
    context = {"heading": heading, "advice": advice, "quote": quote}
    return render(request, "account/explanation.html", context, status=status)


def plain_text(text: str, status: int = 200) -> HttpResponse:
    return HttpResponse(text, "text/plain; charset=utf-8", status)
