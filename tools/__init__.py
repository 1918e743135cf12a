"""What a tool is and how one runs. Tool authors need only the names below."""

from tools.approvals import Ask
from tools.context import Attachment, ToolContext
from tools.files import File
from tools.python.marking import tool
from tools.results import Image
from tools.sources import Source
from tools.tables import Table

__all__ = ["Ask", "Attachment", "File", "Image", "Source", "Table", "ToolContext", "tool"]
