"""How the admin's pages slow down from 200 tool calls to 200,000."""

import os
import random
import statistics
import tempfile
import time
from datetime import timedelta

PAGES = {
    "Tool calls": "toolcall/",
    "Tool calls, page 2": "toolcall/?p=2",
    "By tool and state": "toolcall/?name=tool_3&state__exact=error",
    "By user": "toolcall/?conversation__owner__id__exact=2",
    "Over 10 s, by duration": "toolcall/?slower_than=10&o=-4",
    "Search for a toolUseId": "toolcall/?q=toolu_00000150",
    "Search in inputs and results": "toolcall/?q=city 150",
    "Conversations": "conversation/",
    "Conversations with a failed call": "conversation/?happened=tool_error",
    "Overview of 7 days": "overview/",
}


def add_calls(first: int, last: int) -> None:
    """Twenty calls to a conversation, of 20 tools and 50 users, over 90 days. A result has 200 characters."""
    from django.contrib.auth.models import User
    from django.utils import timezone

    from chatapp.models import Conversation, Message, ToolCall

    users, chance = list(User.objects.all()), random.Random(first)
    for start in range(first, last, 20):
        at = timezone.now() - timedelta(days=90 * (1 - start / last))
        conversation = Conversation.objects.create(
            owner=chance.choice(users), title=f"Chat {start}", updated_at=at
        )
        message = Message.objects.create(conversation=conversation, kind="assistant")
        ToolCall.objects.bulk_create(
            ToolCall(
                conversation=conversation,
                message=message,
                index=number - start,
                tool_use_id=f"toolu_{number:08}",
                name=f"tool_{chance.randrange(20)}",
                state="error" if chance.random() < 0.05 else "success",
                created_at=at,
                seconds=chance.lognormvariate(0, 1.2),
                input=f'{{"location":"city {number}"}}',
                result=chance.randbytes(100).hex(),
            )
            for number in range(start, start + 20)
        )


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
