"""A chat with tools in django-ag-ui, mounted as its documentation shows, with its conversation store."""

import os
import uuid

from django.contrib.auth import get_user_model, login
from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.views.decorators.csrf import csrf_exempt
from django_ag_ui import AGUIServer, ToolRegistry, tool
from django_spec_agents.contrib.store.default_conversation_store import DefaultConversationStore
from pydantic_ai.usage import UsageLimits

registry = ToolRegistry()


@tool(registry)
def find_order(number: int) -> str:
    """Say where an order is."""
    return f"Order {number} has shipped"


@tool(registry)
def check_stock(item: str) -> str:
    """Count an item in stock."""
    return f"7 boxes of {item}"


@tool(registry)
def opening_hours(shop: str) -> str:
    """Say when a shop is open."""
    return f"{shop} is open from 9 to 17"


@tool(registry)
def read_file(number: int) -> str:
    """Read a supplier's file."""
    return f"Supplier {number} delivers on time. " * 170


@csrf_exempt
def sign_up(request: HttpRequest) -> HttpResponse:
    login(request, get_user_model().objects.create_user(uuid.uuid4().hex))
    return HttpResponse()


# It ends a run after 50 requests, and has no setting for that.
UsageLimits.__init__.__kwdefaults__["request_limit"] = 1000
if "BENCHMARK_NO_TOOLS" in os.environ:
    registry = ToolRegistry()

step_store = None
if "BENCHMARK_DURABLE_STEPS" in os.environ:
    # Imported only here, so that the site without steps doesn't pay for it in memory.
    from django_spec_agents.contrib.store.default_step_store import DefaultStepStore

    step_store = DefaultStepStore

agent = AGUIServer(
    registry, conversation_store=DefaultConversationStore(), step_store=step_store, csrf_exempt=False
)
urlpatterns = [path("agent/", agent.urls), path("sign-up/", sign_up)]
