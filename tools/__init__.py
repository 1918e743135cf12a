"""What a tool is and how one runs. Tool authors need only the names below."""

from tools.context import ToolContext
from tools.files import File
from tools.python.marking import tool
from tools.results import Image
from tools.tables import Table

__all__ = ["File", "Image", "Table", "ToolContext", "tool"]
