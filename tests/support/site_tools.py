"""Tools that act on a record. A group stands for the site's ticket."""

from tools import ToolContext, tool


@tool(read_only=True)
def what_is_open(context: ToolContext):
    """Name the open object and the user."""
    return f"{context.about} for {context.user}"


@tool(read_only=True)
async def what_is_open_async(context: ToolContext):
    """Name the open object."""
    return str(context.about)


@tool(needs_approval=True, permission="auth.change_group")
def rename(name: str, context: ToolContext):
    """Rename the open object."""
    context.about.name = name
    context.about.save()
    return "Renamed."
