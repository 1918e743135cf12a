"""How the admin's pages slow down from 200 tool calls to 200,000, with half as many model calls."""

import os
import random
import statistics
import tempfile
import time
from datetime import timedelta
from decimal import Decimal

PAGES = {
    "Tool calls": "toolcall/",
    "Tool calls, page 2": "toolcall/?p=2",
    "By tool and state": "toolcall/?name=tool_3&state__exact=error",
    "By user": "toolcall/?conversation__owner__id__exact=2",
    "Over 10 s, by duration": "toolcall/?slower_than=10&o=-3",
    "Search for a toolUseId": "toolcall/?q=toolu_00000150",
    "Search in inputs and results": "toolcall/?q=city 150",
    "Conversations": "conversation/",
    "Conversations with a failed call": "conversation/?happened=tool_error",
    "Search in conversations": "conversation/?q=city 150",
    "Model calls": "modelcall/",
    "Model calls of one assistant, by cost": "modelcall/?assistant=1&made=here&o=-5",
    "Overview of today": "overview/?days=1",
    "Overview of 7 days": "overview/",
    "Overview of 90 days": "overview/?days=90",
}


def add_calls(first: int, last: int) -> None:
    """Of 20 tools, 50 users, 3 assistants and 2 models, over 90 days. A result has 200 characters.

    A conversation has 20 tool calls, 10 model calls and a rating.
    """
    from django.contrib.auth.models import User
    from django.utils import timezone

    from chatapp.models import Conversation, Message, ModelCall, Prompt, Rating, Run, SearchEntry, ToolCall

    users, chance = list(User.objects.all()), random.Random(first)
    prompt = Prompt.of("Be brief.", [])
    prompt.save()
    for start in range(first, last, 20):
        at = timezone.now() - timedelta(days=89 * (1 - start / last))
        owner, assistant = chance.choice(users), chance.randrange(3)
        conversation = Conversation.objects.create(owner=owner, title=f"Chat {start}", updated_at=at)
        run = Run.objects.create(conversation=conversation, state="done")
        messages = Message.objects.bulk_create(
            Message(conversation=conversation, kind="assistant") for _ in range(10)
        )
        Conversation.objects.filter(pk=conversation.pk).update(leaf=messages[-1])
        Rating.objects.create(
            conversation=conversation, message=messages[-1], is_good=chance.random() < 0.8, rated_at=at
        )
        ModelCall.objects.bulk_create(
            ModelCall(
                conversation=conversation,
                run=run,
                leaf=message,
                response=message,
                prompt=prompt,
                owner=owner,
                assistant=assistant,
                model=chance.choice(["claude-sonnet-4-6", "claude-opus-4-6"]),
                input_tokens=(tokens := chance.randrange(1000, 20_000)),
                cached_tokens=tokens // 2,
                output_tokens=300,
                cost=Decimal(tokens) / 300_000,
                failure="overloaded" if (fails := chance.random() < 0.01) else "",
                error="Overloaded" if fails else "",
                started_at=at,
                ended_at=at + timedelta(seconds=chance.lognormvariate(1, 0.5)),
            )
            for message in messages
        )
        calls = ToolCall.objects.bulk_create(
            ToolCall(
                conversation=conversation,
                message=messages[number % 10],
                index=number - start,
                tool_use_id=f"toolu_{number:08}",
                name=f"tool_{chance.randrange(20)}",
                state="error" if (fails := chance.random() < 0.05) else "success",
                created_at=at,
                seconds=chance.lognormvariate(0, 1.2),
                input=f'{{"location":"city {number}"}}',
                result=f"Error: No city {chance.randrange(100)}" if fails else chance.randbytes(100).hex(),
            )
            for number in range(start, start + 20)
        )
        SearchEntry.objects.bulk_create(map(SearchEntry.of, calls))


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(TOOLTRAIL_HOME=home, DATABASE_URL="", DJANGO_SETTINGS_MODULE="chatapp.settings")
        import django

        django.setup()
        from django.contrib.auth.models import User
        from django.core.management import call_command
        from django.db import transaction
        from django.test import Client

        call_command("migrate", verbosity=0)
        client = Client(headers={"host": "localhost"})
        client.force_login(User.objects.create_superuser("admin"))
        User.objects.bulk_create(User(username=f"user{number}") for number in range(49))

        def seconds(page: str) -> float:
            start = time.perf_counter()
            assert client.get(f"/admin/chatapp/{page}").status_code == 200
            return time.perf_counter() - start

        times = []
        for first, last in (0, 200), (200, 200_000):
            with transaction.atomic():
                add_calls(first, last)
            times.append([statistics.median(seconds(page) for _ in range(5)) for page in PAGES.values()])
        print("| Admin page | 200 calls | 200,000 calls | Ratio |\n|---|---|---|---|")
        for name, few, many in zip(PAGES, *times, strict=True):
            print(f"| {name} | {few * 1000:.0f} ms | {many * 1000:.0f} ms | {many / few:.1f} |")


if __name__ == "__main__":
    main()
