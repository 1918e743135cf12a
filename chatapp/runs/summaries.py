"""Going on from a summary, when a conversation no longer fits the context window.

A new conversation asks for a summary of a shortened transcript. The answer becomes the root of a
fresh branch, so that later requests carry the summary alone.
"""

from django.utils.translation import gettext as _

from chatapp.claude.blocks import Json, text_block, text_of, to_json
from chatapp.claude.history import Omissions
from chatapp.models import Message, ModelCall, Run
from tools.text import shorten

# About 40,000 tokens, which every Claude model takes.
LONGEST_TRANSCRIPT = 150_000


def request_for(branch: list[Message], with_calls: bool) -> str:
    last = ModelCall.objects.filter(response__in=branch).order_by("pk").last()
    omissions = Omissions(**last.omissions) if last else Omissions()
    left_out = {*omissions.declined, *omissions.refused}  # They would get the summary refused too.
    kept = [message for message in branch if message.depth not in left_out]
    blocks = [(message.role, block) for message in kept for block in message.sent_blocks]
    told = [(role, block) for role, block in blocks if with_calls or block["type"] == "text"]
    lines = [_line(role, block) for role, block in told]
    transcript = "\n\n".join(line for line in lines if line)
    whole = sum(len(to_json(block)) for _role, block in blocks)
    room = max(2_000, min(LONGEST_TRANSCRIPT, whole // 2))
    if len(transcript) > room:  # The start sets the task, and the end is where it stands.
        transcript = f"{transcript[: room // 5]}\n\n[…]\n\n{transcript[-room * 4 // 5 :]}"
    instruction = _(
        "Summarize this shortened transcript of our earlier conversation, so that we can go on from your "
        "summary alone. Keep goals, decisions, facts and open questions. Call no tools."
    )
    return f"{instruction}\n\n<transcript>\n{transcript}\n</transcript>"


def start_afresh(run: Run, summary: str) -> None:
    run.head = None
    run.conversation.render_anew()
    block = text_block(f"Summary of our earlier conversation:\n\n{summary}")
    run.append(Message(kind=Message.Kind.SUMMARY, blocks=[block]))


def _line(role: str, block: Json) -> str:
    match block["type"]:
        case "text":
            return f"{role}: {shorten(block['text'], 8_000)}"
        case "tool_use":
            return f"call {block['id']}: {block['name']} {shorten(to_json(block['input']), 500)}"
        case "tool_result":
            return f"result {block['tool_use_id']}: {shorten(text_of(block.get('content', '')), 1_000)}"
    return ""
