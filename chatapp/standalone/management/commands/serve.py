from argparse import ArgumentParser
from collections.abc import Callable
from typing import Any

from daphne.endpoints import build_endpoint_description_strings
from django.conf import settings
from django.core.management import BaseCommand, CommandError
from django.db import connections
from django.urls import reverse

from chatapp.asgi import application
from chatapp.claude.client import SetupError
from chatapp.commands.base import migrate
from chatapp.conf import config
from chatapp.server import runtime
from chatapp.standalone import migrating, reloadable
from chatapp.standalone.accounts import setup_path
from chatapp.standalone.server import Server
from chatapp.toolbox import tool_process
from chatapp.toolbox.catalog import adopt, installed_tools, mcp_configs, record_local_tools, replacements
from chatapp.toolbox.options import has_credentials
from tools.definition import DefinitionError

LOOPBACK = ("127.0.0.1", "localhost", "::1")


class Command(BaseCommand):
    help = "Migrate the database, then serve Tooltrail."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument(
            "--reload", action="store_true", help="Follow changes to the tools' code and the settings."
        )

    def handle(self, *args: Any, host: str, port: int, reload: bool, **options: Any) -> None:
        parent = reloadable.parent
        if reload and not parent:
            raise CommandError("Write --reload in full, on the command line.")
        cant_listen = reloadable.NO_EDIT_HELPS if parent else 1
        if not 0 <= port <= 65535:
            raise CommandError(f"--port must be from 0 to 65535, not {port}.", returncode=cant_listen)
        if parent:
            reloadable.watch_configured_files()
            port = port or parent.port
        if config().tools:
            _adopt_tools()
        try:
            tools = list(installed_tools())
            has_key = has_credentials()
            servers = [server.name for server in mcp_configs()]
        except (DefinitionError, SetupError) as error:
            raise CommandError(error) from error
        migrating.apply_pending_in_a_child()
        migrate()  # A migration that was killed at its very end has left permissions to create.
        record_local_tools(servers)  # Before the first page is served.
        tools += [f"{name} (MCP)" for name in servers]
        setup = setup_path()
        connections.close_all()  # This thread becomes the event loop, which never queries.
        if has_key:
            model = config().model
        else:
            model = "the scripted demo (no ANTHROPIC_API_KEY)"

        def announce(port: int) -> None:
            if parent:
                runtime.current().on_tool_files = reloadable.watch_tools
                parent.on_tools_changed = runtime.current().renew_tools
                reloadable.report(reloadable.Listening(port))
            loopback = "[::1]" if host == "::1" else "127.0.0.1"
            address = config().origin or f"http://{loopback}:{port}"
            self.stdout.write(f"Data:  {config().home}\nModel: {model}\nTools: {', '.join(tools)}")
            for replacement in replacements():
                self.stdout.write(f"       {replacement}")
            if host not in LOOPBACK and not config().url:
                self.stdout.write(
                    "Set TOOLTRAIL_URL to the address that others will use, or they are refused."
                )
            if setup:
                self.stdout.write(
                    f"\nOpen this one-time link to create the admin account:\n\n  {address}{setup}\n\n"
                )
            else:
                self.stdout.write(
                    f"\nTooltrail is running at {address}{reverse('tooltrail:new-conversation')}"
                )
            self.stdout.flush()

        try:
            make_server(host, port, announce).run()
        except CommandError as error:
            raise CommandError(error, returncode=cant_listen) from error


def _adopt_tools() -> None:
    loaded = tool_process.first().loaded.result()
    reloadable.watch_tools(loaded.files)
    if loaded.error:
        raise CommandError(loaded.error)
    adopt(loaded.tools)


def make_server(host: str, port: int, on_listening: Callable[[int], None]) -> Server:
    server = Server(
        application,
        build_endpoint_description_strings(host=host, port=port),
        websocket_max_message_size=settings.DAPHNE_WEBSOCKET_MAX_MESSAGE_SIZE,
        websocket_max_frame_size=settings.DAPHNE_WEBSOCKET_MAX_FRAME_SIZE,
    )
    server.on_listening = on_listening
    return server
