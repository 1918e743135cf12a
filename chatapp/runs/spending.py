"""Daily limits: in dollars, and in tokens for whatever no dollar limit covers."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any

from django.db.models import F
from django.utils import timezone

from chatapp import users
from chatapp.claude import usage
from chatapp.claude.blocks import Json
from chatapp.claude.stream import Response
from chatapp.conf import config
from chatapp.db.changes import changing
from chatapp.db.transactions import writing
from chatapp.models import Allowance, Conversation, DeletedModelCall, ModelCall, Spending
from chatapp.models.model_calls import SUMMED
from chatapp.toolbox.options import provider, provider_of
from chatapp.users import User, UserId

CHARACTERS_PER_TOKEN = 4
UNPRICED_TOKENS_PER_DOLLAR = 100_000


@dataclass(frozen=True)
class Meter:
    dollars: Decimal
    dollar_limit: Decimal | None
    tokens: int
    token_limit: int | None


def meter(user: User | UserId) -> Meter:
    own = Allowance.objects.filter(user=user).first() or Allowance()
    if own.dollars is None:
        dollar_limit = config().daily_dollars
    else:
        dollar_limit = own.dollars
    token_limit = config().daily_tokens if own.tokens is None else own.tokens
    if token_limit is None and dollar_limit is not None:  # Or an unpriced model would be a way round it.
        token_limit = int(dollar_limit * UNPRICED_TOKENS_PER_DOLLAR)
    if token_limit is None:
        return Meter(Decimal(0), None, 0, None)
    today = Spending.objects.filter(user=user, day=timezone.now().date()).first() or Spending()
    tokens = today.unpriced_tokens
    if dollar_limit is None:
        tokens += today.priced_tokens
    return Meter(Decimal(today.dollars), dollar_limit, tokens, token_limit)


def is_spent(user: User | UserId, model: str) -> bool:
    now = meter(user)
    if now.token_limit is None or not provider_of(model).is_billed:
        return False
    price = priced({"input_tokens": 1}, model, timezone.now()).cost
    if price is None or now.dollar_limit is None:
        return now.tokens >= now.token_limit
    return now.dollars >= now.dollar_limit


def toward_a_limit(call: ModelCall) -> float:
    """In dollars. An unpriced model must be no way round an assistant's cost limit either."""
    if call.cost is None:
        return (call.input_tokens + call.output_tokens) / UNPRICED_TOKENS_PER_DOLLAR
    return float(call.cost)


def charge(
    conversation: Conversation, call: ModelCall, response: Response, tokens_about: Callable[[], int]
) -> None:
    if provider_of(call.model).is_billed:
        measure(call, response, tokens_about)
        call.add_to_total(conversation)
        add_to_today(conversation.owner_id, call)


@writing()
def charge_dropped(call: ModelCall, response: Response, tokens_about: Callable[[], int]) -> None:
    """For a response whose run was deleted, or taken over, as it streamed. `call` is as it was begun."""
    if not (provider_of(call.model).is_billed and response.has_begun):
        return
    measure(call, response, tokens_about)
    figures = {"ended_at": timezone.now(), **{name: getattr(call, name) for name in SUMMED}}
    # A row that has an end was paid for: the last write did commit, and only its answer was lost.
    same = {"started_at": call.started_at, "model": call.model, "ended_at": None}
    try:
        with changing(call.conversation_id) as conversation:
            if is_unpaid := bool(ModelCall.objects.filter(**same).update(**figures)):
                call.add_to_total(conversation)
                conversation.render_anew()
    except Conversation.DoesNotExist:
        is_unpaid = bool(ModelCall.objects.filter(**same).update(**figures))
    # Last, since the eraser may be moving the row here. A tab may have begun a new chat under the same id.
    is_unpaid |= bool(DeletedModelCall.objects.filter(**same).update(**figures))
    if is_unpaid and (owner := users.find(call.owner_id)):
        add_to_today(owner.pk, call)


def charge_figures(call: ModelCall) -> None:
    """For a request of which only the figures are kept: a trial's, or one for a title."""
    owner = users.find(call.owner_id)
    if owner:
        add_to_today(owner.pk, call)
    figures = {name: getattr(call, name) for name in ("assistant", "model", "started_at", *SUMMED)}
    DeletedModelCall.objects.create(owner=owner, **figures)


def priced(reported: Json, model: str, at: datetime) -> usage.Usage:
    return usage.measure(reported, model, at, provider().prices, config().prices)


def measure(call: ModelCall, response: Response, tokens_about: Callable[[], int]) -> None:
    """Log what the API reported. Where a cut stream or a server left that out, log an estimate."""
    used = priced(response.usage, call.model, call.started_at)
    estimated = {}
    if not used.input_tokens:
        estimated["input_tokens"] = tokens_about()
    written = sum(block.size for block in response.blocks) // CHARACTERS_PER_TOKEN
    # The count of output tokens comes with the stop reason, unless the server leaves it out.
    if not response.stop_reason or (written and not used.output_tokens):
        estimated["output_tokens"] = max(written, used.output_tokens)
    if estimated:
        used = priced({**response.usage, **estimated}, call.model, call.started_at)
    call.input_tokens = used.input_tokens
    call.cached_tokens = used.cached_tokens
    call.output_tokens = used.output_tokens
    call.cost = used.cost
    call.is_estimated = bool(estimated)
    if usage.is_free(response):
        call.cost = Decimal(0)


def add_to_today(user_id: UserId, call: ModelCall) -> None:
    column = "unpriced_tokens" if call.cost is None else "priced_tokens"
    tokens = call.input_tokens + call.output_tokens
    added = {"dollars": F("dollars") + (call.cost or 0), column: F(column) + tokens}
    today: dict[str, Any] = {"user_id": user_id, "day": timezone.now().date()}
    if not Spending.objects.filter(**today).update(**added):
        Spending.objects.get_or_create(**today)
        Spending.objects.filter(**today).update(**added)
