"""PostgreSQL can't change a table's rows and its columns in one transaction, so this stands alone."""

from typing import Any

from django.db import migrations
from django.db.models import Q, TextField, Value
from django.db.models.functions import Replace
from django.utils import timezone

from chatapp.db.data_migrations import OnDefault

Json = dict[str, Any]


def fill_waits(apps: Any, schema_editor: Any) -> None:
    ToolCall, Wait = apps.get_model("chatapp", "ToolCall"), apps.get_model("chatapp", "Wait")
    waited = ToolCall.objects.filter(Q(has_waited=True) | Q(state="awaiting_approval") | ~Q(need={}))
    for call in waited.values(
        "pk", "state", "need", "has_waited", "ended_at", "conversation__owner"
    ).iterator():
        for kind, request, response in waits_of(call["state"], call["need"], is_question=call["has_waited"]):
            Wait.objects.create(
                call_id=call["pk"],
                asked_of_id=call["conversation__owner"],
                kind=kind,
                request=request,
                response=response or {},
                settled_at=None if response is None else call["ended_at"] or timezone.now(),
            )
    ToolCall.objects.filter(pk__in=Wait.objects.values("call")).update(has_waited=True)


def waits_of(state: str, need: Json, is_question: bool) -> list[tuple[str, Json, Json | None]]:
    """Each with its kind, its request, and its response if it has one."""
    found = server_questions(state, need)
    response: Json | None = None if state == "awaiting_approval" else {}
    if is_question:
        found.append(("question", {}, response))
    elif need.get("kind") == "secret":
        found.append(("secret", {"names": need["names"]}, response))
    elif need.get("kind") == "connection":
        found.append(("connection", {"server": need["server"], "challenge": need["challenge"]}, response))
    elif state == "awaiting_approval" and "kind" not in need:
        found.append(("approval", {}, None))
    return found


def server_questions(state: str, need: Json) -> list[tuple[str, Json, Json | None]]:
    """`history` has every answer in words. It ends with those of the last round, which `responses` has too."""
    history, responses = need.get("history", []), need.get("responses", {})
    of_the_round = {"round": "last", "request_state": need.get("request_state")}
    keys = [None] * (len(history) - len(responses)) + list(responses)
    found: list[tuple[str, Json, Json | None]] = []
    for entry, key in zip(history, keys, strict=False):
        request = {"server": entry["server"], "question": {"message": entry["question"]}}
        response = {"said": entry["answer"]}
        if key is not None and "live" not in need:
            request |= {**of_the_round, "key": key}
            response["result"] = responses[key]
        found.append(("server_question", request, response))
    if "live" in need and state != "awaiting_approval":  # Its server withdrew it, or it has its answer.
        return found
    for key, question in need.get("questions", {}).items():
        request = {"server": need["server"], "question": question, "key": key}
        if key not in responses and "live" in need:
            found.append(("live_question", request, None))
        elif key not in responses:
            found.append(("server_question", request | of_the_round, None))
    return found


def fill_endings(apps: Any, schema_editor: Any) -> None:
    Message, Run = apps.get_model("chatapp", "Message"), apps.get_model("chatapp", "Run")

    def set_ending(message_id: int, state: str, reason: str, detail: str, options: Json) -> None:
        ending = {"state": state, "reason": reason, "detail": detail, "model": options.get("model", "")}
        Message.objects.filter(pk=message_id).update(ending=ending)

    for pk, notice in list(Message.objects.exclude(ending={}).values_list("pk", "ending")):
        set_ending(pk, **notice)
    unfinished = Run.objects.filter(state__in=["running", "waiting"])
    ended_unusually = Run.objects.exclude(pk__in=unfinished).exclude(reason="").exclude(head=None)
    for run in ended_unusually.order_by("pk").iterator():
        set_ending(run.head_id, run.state, run.reason, run.detail, run.options)
    for run in list(unfinished):
        if run.sleeps_as:
            set_ending(run.head_id, run.sleeps_as, run.reason, run.detail, run.options)
            state = "sleeping" if run.state == "running" else run.state
            Run.objects.filter(pk=run.pk).update(state=state, reason="", detail="", retries=0)
        else:
            Message.objects.filter(pk=run.head_id).update(ending={})


def move_returns_to(apps: Any, schema_editor: Any) -> None:
    Message, Run = apps.get_model("chatapp", "Message"), apps.get_model("chatapp", "Run")
    Run.objects.update(options=Replace("options", Value(',"returns_to":null'), output_field=TextField()))
    for run in list(Run.objects.filter(options__regex='"returns_to":')):
        run.returns_to = run.options.pop("returns_to", None)
        if run.returns_to and not Message.objects.filter(pk=run.returns_to, conversation=run.conversation_id):
            run.returns_to = 0  # An imported run names another database's message.
        run.save(update_fields=["options", "returns_to"])
    for message in list(Message.objects.filter(state="pending")):
        message.options.pop("returns_to", None)
        message.save(update_fields=["options"])


class Migration(migrations.Migration):
    dependencies = [("chatapp", "0025_waits_and_endings")]

    operations = [
        OnDefault(fill_waits),
        OnDefault(fill_endings),
        OnDefault(move_returns_to),
    ]
