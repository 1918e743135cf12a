"""A title from a conversation's first words, with no model call. See also chatapp.runs.titling."""

import re
import textwrap

from tools.text import shorten

LENGTH = 60
_CODE = re.compile(r"```.*?(?:```|$)", re.DOTALL)
_MARKUP = re.compile(r"^[#>*\- ]+|`|https?://(?:www\.)?", re.MULTILINE)
_PLEASANTRIES = re.compile(
    r"^(?:(?:(?:hi|hello|hey|xin chào|chào)(?: there| claude| bạn)?[,.!]|please\b,?|(?:can|could|would) you\b"
    r"|làm ơn\b|vui lòng\b|hãy\b)\s+)+",
    re.IGNORECASE,
)


def title_from(text: str) -> str:
    start = text.strip()[:2_000]
    words = " ".join(_MARKUP.sub("", _CODE.sub(" ", start)).split()) or " ".join(
        start.replace("`", "").split()
    )
    bare = _PLEASANTRIES.sub("", words)
    if bare not in ("", words):
        words = bare[0].upper() + bare[1:]
    if len(words) > LENGTH and (sentence := re.match(rf".{{20,{LENGTH - 1}}}?[.?!](?= )", words)):
        return sentence[0]
    if len(words.partition(" ")[0]) >= LENGTH:
        return shorten(words, LENGTH)
    return textwrap.shorten(words, LENGTH, placeholder="…")
