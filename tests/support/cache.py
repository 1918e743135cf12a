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


def _blocks_in(body):
    blocks = [*body.get("tools", []), *blocks_of(body.get("system", []))]
    return blocks + [block for message in body["messages"] for block in blocks_of(message["content"])]


def tokens_of(body):
    return sum(len(json.dumps(unmarked(block))) // 4 for block in _blocks_in(body))


class PromptCache:
    """Time passes only when `now` is set. `bill` is in tokens at the plain input price."""

    def __init__(self):
        self.expiries, self.now, self.bill = {}, 0, 0

    def usage(self, body):
        blocks = _blocks_in(body)
        markers = [index for index, block in enumerate(blocks) if "cache_control" in block]
        markers += [len(blocks) - 1] if "cache_control" in body else []
        is_long = any(each.get("cache_control", {}).get("ttl") == "1h" for each in [body, *blocks])
        digest, prefixes, tokens = hashlib.sha256(body.get("model", "").encode()), [], [0]
        for block in blocks:
            text = json.dumps(unmarked(block))
            digest.update(text.encode())
            prefixes.append(digest.hexdigest())
            tokens.append(tokens[-1] + len(text) // 4)
        seen = [index for marker in markers for index in range(max(0, marker - LOOK_BACK), marker + 1)]
        hits = [index for index in seen if self.expiries.get(prefixes[index], 0) > self.now]
        read = max((tokens[index + 1] for index in hits), default=0)
        written = max((tokens[marker + 1] for marker in markers), default=0) - read
        self.expiries |= {prefixes[marker]: self.now + (3600 if is_long else 300) for marker in markers}
        plain = tokens[-1] - read - written
        self.bill += plain + 0.05 * read + (2 if is_long else 1.25) * written
        usage = {
            "input_tokens": plain,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written,
        }
        return usage | ({"cache_creation": {"ephemeral_1h_input_tokens": written}} if is_long else {})
