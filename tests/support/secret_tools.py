"""Tools that need a secret, and are careless with it."""

import logging
from urllib.parse import quote

from tests.support.tools import block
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


@tool(secrets=["CRM_TOKEN"], read_only=True)
def crm_read(context: ToolContext) -> list:
    """Block until released."""
    return [block(context), context.secret("CRM_TOKEN")]


@tool(secrets=["CRM_TOKEN"], needs_approval=True)
def crm_pay(context: ToolContext) -> list:
    """Block until released, as a side effect, once approved."""
    return [block(context), context.secret("CRM_TOKEN")]


@tool(secrets=["CRM_TOKEN"], background=True)
def crm_build(context: ToolContext) -> list:
    """Block until released, as a slow side effect."""
    return [block(context), context.secret("CRM_TOKEN")]
