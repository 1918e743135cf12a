"""The official MCP conformance suite's client scenarios, through Tooltrail's own connection code.

`make conformance` runs them all. For each scenario the suite starts this file again, with a server's URL.
"""

import asyncio
import json
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import httpx2
from mcp.client.oauth import InMemoryOAuthStore, OAuthApp, OAuthError

from tools import ToolContext, forms
from tools.mcp import config
from tools.mcp.accounts import Accounts, PersonalConnection

# In these extensions a program signs in, or a company's identity provider does. Here a user does.
NOT_FOR_USERS = ("auth/client-credentials-", "auth/cross-app-access-")
REDIRECT = "http://127.0.0.1:8000/oauth/{issuer_hash}/callback/"
ARGUMENTS = {"add_numbers": {"a": 2, "b": 3}}
PATIENCE = 3  # How often our user presses Connect.


def run_suite(suite):
    if {name for _, name in socket.if_nameindex()} != {"lo"}:
        sys.exit("The suite listens on every interface. Run it with loopback alone: make conformance")
    lines = subprocess.check_output([suite, "list", "--client"], text=True).splitlines()
    names = [line.split()[1] for line in lines if line.startswith("  - ")]
    applying = [name for name in names if not name.startswith(NOT_FOR_USERS)]
    passed = 0
    for name in applying:
        command = [suite, "client", "--command", f"{sys.executable} {__file__}", "--scenario", name]
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        passed += done.returncode == 0
        print(f"FAILED {name}\n{done.stdout}" if done.returncode else f"passed {name}", flush=True)
    print(f"{passed} of {len(applying)} scenarios passed. {len(names) - len(applying)} more don't apply.")
    return passed == len(applying)


async def configured(url):
    """As an operator would write it."""
    given = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    oauth = {}
    if "client_id" in given:
        found = await OAuthApp("check", store=InMemoryOAuthStore()).auth(url, user_id="1").discover()
        oauth = {**given, "issuer": found.authorization_server.issuer}
    if os.environ["MCP_CONFORMANCE_SCENARIO"] == "auth/basic-cimd":  # Only a name: nobody fetches it.
        oauth = {"clientMetadataUrl": "https://conformance-test.local/client-metadata.json"}
    if os.environ["MCP_CONFORMANCE_SCENARIO"] == "auth/2025-03-26-oauth-metadata-backcompat":
        oauth = {"skipIssuerCheck": True}  # Its metadata names another issuer, which RFC 8414 forbids.
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "mcp.json")
        await asyncio.to_thread(file.write_text, json.dumps({"suite": {"url": url, "oauth": oauth}}))
        return config.read(file)[0]


async def sign_in(accounts, challenge):
    link = await accounts.link("1", "session", REDIRECT, challenge)
    async with httpx2.AsyncClient() as browser:
        callback = (await browser.get(link.url)).headers["location"]
    await accounts.finish(callback, user_id="1", session_id="session")


async def accept_defaults(need):
    return {"action": "accept", "content": forms.content(need["questions"][""], "{}")}


async def act_as_a_user(url):
    accounts = Accounts(await configured(url), InMemoryOAuthStore())
    tools = []

    async def report(*details):
        print(details[-1].state, details[-1].error)
        tools.extend(tool.remote_name for tool in details[-1].tools or [] if tool.remote_name not in tools)

    connection = PersonalConnection(accounts, report, report)
    running = asyncio.create_task(connection.run())
    await connection.has_tried.wait()
    context = ToolContext(SimpleNamespace(pk=1), on_question=accept_defaults)
    presses = 0
    try:
        for name in tools:  # It grows once the user has connected.
            while (outcome := await connection.call(name, ARGUMENTS.get(name, {}), context, False)).need:
                presses += 1
                if presses > PATIENCE:
                    return
                await sign_in(accounts, outcome.need.requests[0]["challenge"])
            print(name, outcome.text)
    except OAuthError as error:  # Some scenarios want the client to refuse.
        print(error)
    finally:
        running.cancel()
        await asyncio.wait([running])


if __name__ == "__main__":
    if "MCP_CONFORMANCE_SCENARIO" in os.environ:
        asyncio.run(act_as_a_user(sys.argv[1]))
    else:
        sys.exit(not run_suite(sys.argv[1]))
