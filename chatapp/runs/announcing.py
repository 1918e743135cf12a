"""Sending `chatapp.signals` after the commit, on threads that no run waits for."""

import logging
from concurrent.futures import ThreadPoolExecutor
from uuid import UUID

from django.db import connections, transaction
from django.dispatch import Signal

from chatapp import signals
from chatapp.claude.blocks import parse_input
from chatapp.db.thread_pools import use_script_prefix
from chatapp.models import Conversation, Message, Run, ToolCall

logger = logging.getLogger(__name__)

_threads = ThreadPoolExecutor(4, "tooltrail-signals", initializer=use_script_prefix)


def run_ended(run: Run) -> None:
    if signals.run_ended.has_listeners(Conversation) and not _only_summarized(run):
        answer = ""
        if run.head and run.head.kind == Message.Kind.ASSISTANT:
            answer = run.head.text
        _after_commit(
            signals.run_ended, run.conversation_id, state=str(run.state), reason=str(run.reason), text=answer
        )


def _only_summarized(run: Run) -> bool:
    """Its turn has the user's request and one response at most. Continue or Retry adds to that turn."""
    turn = run.branch.links(from_depth=run.head.depth) if run.head else []
    return 0 < len(turn) <= 2 and turn[0].kind == Message.Kind.SUMMARY_REQUEST


def call_waiting(call: ToolCall, kind: str) -> None:
    if signals.call_waiting.has_listeners(Conversation):
        details = {"tool_use_id": call.tool_use_id, "name": call.name, "input": parse_input(call.input)}
        _after_commit(signals.call_waiting, call.conversation.root_id, kind=kind, **details)


def _after_commit(signal: Signal, conversation_id: UUID, **details: object) -> None:
    transaction.on_commit(lambda: _threads.submit(_send, signal, conversation_id, details), robust=True)


def _send(signal: Signal, conversation_id: UUID, details: dict[str, object]) -> None:
    try:
        conversation = Conversation.objects.select_related("owner").filter(pk=conversation_id).first()
        if conversation:
            about = conversation.about.find() if conversation.about else None
            # Django logs what a receiver raises, and goes on to the next.
            signal.send_robust(
                Conversation, conversation=conversation, user=conversation.owner, about=about, **details
            )
    except Exception:
        logger.exception("conversation=%s can't be loaded for a signal's receivers", conversation_id)
    finally:
        connections.close_all()
