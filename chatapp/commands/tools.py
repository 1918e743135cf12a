import asyncio
from typing import Any

from django.core.management import BaseCommand, CommandError

from chatapp.claude.blocks import indented
from chatapp.commands.base import printable
from chatapp.conf import config
from chatapp.toolbox import catalog
from tools.definition import DefinitionError, as_offered
from tools.mcp.connection import Connection


class Command(BaseCommand):
    help = "List the Python and MCP tools, with their schemas. The admin's catalogue has their policies."

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            tools = catalog.installed_tools()
            configs = catalog.mcp_configs()
        except DefinitionError as error:
            raise CommandError(error) from error
        for replacement in catalog.replacements():
            self.stderr.write(replacement, self.style.WARNING)
        for tool in tools.values():
            traits = ["read-only" if tool.read_only else "may have side effects"]
            if tool.needs_approval:
                traits.append("needs approval")
            if tool.rule:
                traits.append("has an approval rule")
            if tool.background:
                traits.append("background")
            if tool.permission:
                traits.append(f"only with {tool.permission}")
            self.show(
                as_offered(tool.definition),
                *traits,
                f"timeout {tool.seconds_allowed(config().tool_timeout):g} s",
            )
        for server in configs:
            health = asyncio.run(Connection.first_answer(server))
            if health.error:
                lines = f"MCP server {server.name} is {health.state}: {health.error}".splitlines()
                self.stderr.write("\n  ".join(map(printable, lines)))
            for remote in health.tools or []:
                if remote.problem:
                    self.show(remote.definition, f"MCP server {server.name}", remote.problem)
                else:
                    self.show(as_offered(remote.definition), f"MCP server {server.name}")

    def show(self, definition: dict[str, Any], *traits: str) -> None:
        self.stdout.write(
            self.style.MIGRATE_HEADING(printable(f"{definition['name']} ({', '.join(traits)})"))
        )
        self.stdout.write(indented(definition) + "\n\n")
