"""An answer's sources, as programs get them."""

from collections.abc import Iterable

from pydantic import BaseModel, Field

from chatapp.claude.citations import passages_in
from chatapp.models import Message
from chatapp.render.viewer import Viewer


class Citation(BaseModel):
    claim: str = Field(description="The words of the answer that rest on it.")
    quote: str
    title: str
    pages: str = Field(description="Of a PDF, such as 3 or 3–4.")
    url: str = Field(description="Blank unless it is http or https.")
    call: str | None = Field(description="The id of the call that found it. Null for an attachment.")


def of(messages: Iterable[Message], viewer: Viewer) -> list[Citation]:
    return [
        Citation(
            claim=block["text"].strip(),
            quote=passage.quote,
            title=passage.title,
            pages=passage.pages,
            url=passage.url,
            call=passage.tool_use_id or None,
        )
        for message in messages
        for block in message.blocks
        for passage in passages_in(viewer.block(block))
    ]
