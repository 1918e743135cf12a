"""Tools that need a secret, and are careless with it."""

import logging
from urllib.parse import quote

from tools import File, Table, ToolContext, tool


@tool(secrets=["CRM_TOKEN"], needs_approval=True)
def crm_report(context: ToolContext) -> list:
    """Spill the secret everywhere."""
    token = context.secret("CRM_TOKEN")
    context.progress(f"Using {token}")
    logging.getLogger("crm").warning("Using %s", token)
    table = Table([{"key": token, token: 1.50}], title=token)
    return [{"length": len(token), "token": token}, quote(token), table, File(token, name="a.txt")]


@tool(secrets=["CRM_TOKEN"], read_only=True)
async def crm_fail(context: ToolContext) -> str:
    """Quote the secret in an error."""
    raise ValueError(f"Bad token={context.secret('CRM_TOKEN')}")
