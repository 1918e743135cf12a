"""Storing an import in short transactions. Its conversations stay hidden until the last of them."""

from datetime import datetime, timedelta

from django.db import connection
from django.utils import timezone
from django.utils.translation import gettext as _

from chatapp.claude.blocks import to_json
from chatapp.conversations import deletion
from chatapp.db.batches import batches, short_transaction
from chatapp.db.transactions import writing
from chatapp.exchange.bundle import Bundle, Unreadable
from chatapp.models import (
    Conversation,
    Message,
    ModelCall,
    Prompt,
    Run,
    SearchEntry,
    ToolCall,
    Wait,
    stored_files,
)
from chatapp.runs import recovery
from chatapp.users import User

# An import that is still hidden after this long was killed, and `deletion.sweep` erases it.
LONGEST = timedelta(hours=6)


def store(bundles: list[Bundle], owner: User) -> None:
    erase_at = timezone.now() + LONGEST
    tree = bundles + [own for each in bundles for _call, own in each.sub_agents]
    # No server may take up a copied run, so it is stored as stopped until `_show` ends it properly.
    unfinished = [(each, run, run.state) for each in tree for run in each.runs if run.state in Run.UNFINISHED]
    for _bundle, run, _state in unfinished:
        run.state = Run.State.STOPPED
    try:
        for bundle in bundles:
            _store_hidden(bundle, owner, erase_at)
        _show(tree, unfinished, erase_at)
    except BaseException:
        hidden = Conversation.with_hidden.filter(owner=owner, erase_at=erase_at)
        deletion.erase(list(hidden.values_list("pk", flat=True)))
        raise


def _store_hidden(bundle: Bundle, owner: User, erase_at: datetime) -> None:
    conversation = bundle.conversation
    conversation.owner = owner
    conversation.imported_at = timezone.now()
    conversation.erase_at = erase_at
    conversation.revision = conversation.branched_at_revision = 1
    for call in bundle.model_calls:
        call.add_to_total(conversation)
        call.owner = owner
        call.is_imported = True
    conversation.has_sub_agents = bool(bundle.sub_agents)
    for execution in bundle.tool_calls:
        execution.is_imported = True
    with short_transaction():
        conversation.save(force_insert=True)
    _store_messages(bundle)
    _store_calls(bundle)
    said = [m for m in bundle.messages if m.state == Message.State.DONE and m.kind not in Message.OF_RESULTS]
    sources: list[Message | ToolCall] = [*said, *(call for call in bundle.tool_calls if call.is_finished)]
    # Indexing a character costs several times as much as storing it.
    for entries in batches(map(SearchEntry.of, sources), lambda entry: 4 * len(entry.words)):
        with short_transaction():
            SearchEntry.objects.bulk_create(entries)
    for execution, own in bundle.sub_agents:
        own.conversation.parent_call = execution
        own.conversation.parent = conversation
        _store_hidden(own, owner, erase_at)
    for file in bundle.files:
        stored_files.keep(conversation.pk, file)
    conversation.leaf = None if bundle.leaf is None else bundle.messages[bundle.leaf]
    with short_transaction():
        conversation.save(update_fields=["leaf", "usage"])


def _store_messages(bundle: Bundle) -> None:
    """A parent comes before its children, so it has its id by the time that they need it."""
    pairs = zip(bundle.messages, bundle.parents, strict=True)
    for batch in batches(pairs, lambda pair: len(to_json(pair[0].blocks))):
        with short_transaction(), connection.cursor() as cursor:
            Message.objects.bulk_create(message for message, _parent in batch)
            links = [(bundle.messages[parent].pk, each.pk) for each, parent in batch if parent is not None]
            cursor.executemany("UPDATE chatapp_message SET parent_id = %s WHERE id = %s", links)


def _store_calls(bundle: Bundle) -> None:
    for runs in batches(bundle.runs):
        with short_transaction():
            Run.objects.bulk_create(runs)
    for requests in batches(bundle.model_calls):
        with short_transaction():  # With their prompts, because `prune` deletes a prompt that nothing uses.
            Prompt.objects.bulk_create({each.prompt for each in requests}, ignore_conflicts=True)
            ModelCall.objects.bulk_create(requests)
    for calls in batches(bundle.tool_calls, lambda call: len(call.input) + len(call.result)):
        with short_transaction():
            ToolCall.objects.bulk_create(calls)
    waits = [wait for call in bundle.tool_calls for wait in call.wait_rows]
    for wait in waits:
        wait.asked_of = bundle.conversation.owner
    for batch in batches(waits):
        with short_transaction():
            Wait.objects.bulk_create(batch)
    link = Message.results.through
    for links in batches(link(message=message, toolcall=call) for message, call in bundle.results):
        with short_transaction():
            link.objects.bulk_create(links)


@writing()
def _show(bundles: list[Bundle], unfinished: list[tuple[Bundle, Run, str]], erase_at: datetime) -> None:
    ours = Conversation.with_hidden.filter(owner=bundles[0].conversation.owner, erase_at=erase_at)
    if timezone.now() >= erase_at or ours.update(erase_at=None) != len(bundles):
        raise Unreadable("", _("The import was cut short. Try again."))
    for bundle in bundles:
        bundle.conversation.erase_at = None
        if any(message.state == Message.State.PENDING for message in bundle.messages):
            bundle.conversation.messages.filter(state=Message.State.PENDING).update(
                state=Message.State.RETURNED
            )
    for bundle, run, state in unfinished:
        Run.objects.filter(pk=run.pk).update(state=state)
        recovery.stop_copied_run(bundle.conversation.pk)
        made_by_stopping = bundle.conversation.tool_calls.filter(is_imported=False)
        made_by_stopping.update(is_imported=True)
        bundle.repairs.append(_("A run was unfinished when this was exported. It is now stopped."))
