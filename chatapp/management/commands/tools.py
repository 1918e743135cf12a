import json
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError

from chatapp.runs.toolbox import installed_tools
from tools.definition import DefinitionError


class Command(BaseCommand):
    help = "List the tools that Claude is offered, with their schemas."

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            tools = installed_tools()
        except DefinitionError as error:
            raise CommandError(error) from error
        for tool in tools.values():
            traits = ["read-only" if tool.read_only else "may have side effects"]
            if tool.needs_approval:
                traits.append("needs approval")
            traits.append(f"timeout {tool.timeout or settings.LIMITS.tool_timeout:g} s")
            self.stdout.write(self.style.MIGRATE_HEADING(f"{tool.name} ({', '.join(traits)})"))
            self.stdout.write(json.dumps(tool.definition, indent=2, ensure_ascii=False) + "\n\n")
