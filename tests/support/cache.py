"""The API's prompt cache: it writes only at a marker, and a marker looks back 20 blocks."""

import hashlib
import json

from tests.support.rules import blocks_of, unmarked

LOOK_BACK = 20


def diagnose(body, earlier):
    """A response's `diagnostics`: the first part that differs from the request which this one names."""
    id_ = (body.get("diagnostics") or {}).get("previous_message_id")
    if id_ not in earlier:
        return id_ and {"cache_miss_reason": {"type": "previous_message_not_found"}}
    old, new = unmarked(earlier[id_]), unmarked(body)
    new["messages"] = new["messages"][: len(old["messages"])]
    parts = ["model", "tools", "system", "messages"]
    for index, part in enumerate(parts):
        if old.get(part) != new.get(part):
            missed = len(json.dumps([old.get(each) for each in parts[index:]])) // 4
            return {"cache_miss_reason": {"type": f"{part}_changed", "cache_missed_input_tokens": missed}}
    return None


class PromptCache:
    def __init__(self):
        self.entries = set()

    def usage(self, body):
        blocks = [*body.get("tools", []), *blocks_of(body.get("system", []))]
        blocks += [block for message in body["messages"] for block in blocks_of(message["content"])]
        markers = [index for index, block in enumerate(blocks) if "cache_control" in block]
        markers += [len(blocks) - 1] if "cache_control" in body else []
        digest, prefixes, tokens = hashlib.sha256(body.get("model", "").encode()), [], [0]
        for block in blocks:
            text = json.dumps(unmarked(block))
            digest.update(text.encode())
            prefixes.append(digest.hexdigest())
            tokens.append(tokens[-1] + len(text) // 4)
        seen = [index for marker in markers for index in range(max(0, marker - LOOK_BACK), marker + 1)]
        read = max((tokens[index + 1] for index in seen if prefixes[index] in self.entries), default=0)
        written = max((tokens[marker + 1] for marker in markers), default=0) - read
        self.entries |= {prefixes[marker] for marker in markers}
        return {
            "input_tokens": tokens[-1] - read - written,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written,
        }
