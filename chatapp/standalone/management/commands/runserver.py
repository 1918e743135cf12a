from daphne.management.commands import runserver

from chatapp.commands.base import migrate
from chatapp.standalone.server import Server
from chatapp.toolbox import catalog


class Command(runserver.Command):  # type: ignore[misc]
    """Django's development server, with its reloader, and with sockets and runs."""

    server_cls = Server

    def check_migrations(self) -> None:
        """Django would only warn of them, and our server needs its tables to start."""
        migrate()
        catalog.installed_tools()  # Django watches only the modules that this process has imported.
