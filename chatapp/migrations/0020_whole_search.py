"""Index long texts whole, and scripts without spaces so that a word can be found within a sentence."""

import re
from typing import Any

from django.db import migrations
from django.db.models import Q
from django.db.models.functions import Length

from chatapp.db.data_migrations import OnDefault
from chatapp.models import search  # The index must agree with the code that queries it, also a later one.

ON_POSTGRESQL = [
    "DROP INDEX chatapp_search_index",
    """CREATE INDEX chatapp_search_index ON chatapp_searchentry USING gin (to_tsvector('simple', words))
        WHERE octet_length(words) <= 250000""",
    "CREATE INDEX chatapp_search_too_long ON chatapp_searchentry (id) WHERE octet_length(words) > 250000",
]
FOLDED_ANEW = re.compile(f"{search.RUN.pattern}|[\U00020000-\U0003ffff]")


def index_again(apps: Any, schema_editor: Any) -> None:
    if schema_editor.connection.vendor == "postgresql":
        for statement in ON_POSTGRESQL:
            schema_editor.execute(statement)
    entries = apps.get_model("chatapp", "SearchEntry").objects.using(schema_editor.connection.alias)
    sized = entries.alias(input_size=Length("call__input"), message_size=Length("message__blocks"))
    was_cut = (
        Q(call__result_size__gt=100_000) | Q(input_size__gt=100_000) | Q(call=None, message_size__gt=200_000)
    )
    stale = set(sized.filter(was_cut).values_list("pk", flat=True))
    stale.update(
        pk for pk, words in entries.values_list("pk", "words").iterator(200) if FOLDED_ANEW.search(words)
    )
    for pk in stale:
        entry = entries.get(pk=pk)
        entry.words = search.words_of(text_of(entry))
        # SQLite's index follows inserts and deletes, but no updates. The id stays, since it orders the hits.
        entries.filter(pk=pk).delete()
        entry.save(force_insert=True)


def text_of(entry: Any) -> str:
    if entry.call:
        return search.text_of_call(entry.call, entry.call.result)
    blocks = entry.message.blocks
    names = [block["source"].get("name", "") for block in blocks if block["type"] in ("image", "document")]
    return " ".join(["".join(block["text"] if block["type"] == "text" else " " for block in blocks), *names])


class Migration(migrations.Migration):
    dependencies = [("chatapp", "0019_credentials")]
    operations = [OnDefault(index_again)]
