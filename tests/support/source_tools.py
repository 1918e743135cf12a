"""Tools that find sources."""

import base64

from tools import File, Source, ToolContext, tool


@tool(read_only=True)
def find(sources: list[list[str]], remark: str = "", name: str = "", data: str = ""):
    """Return each [text, title, url] as a source, with any remark and any file, whose data is in Base64."""
    files = [File(base64.b64decode(data), name=name, for_claude=True)] if name else []
    return [*filter(None, [remark]), *(Source(*each) for each in sources), *files]


@tool(secrets=["CRM_TOKEN"], read_only=True)
def find_carelessly(context: ToolContext):
    """Put the secret in each part of a source."""
    token = context.secret("CRM_TOKEN")
    file = File(f"Key {token}".encode("utf-16"), name="a.txt", for_claude=True)
    return [Source(f"Text {token}", f"Title {token}", f"https://example.com/?key={token}"), file]
