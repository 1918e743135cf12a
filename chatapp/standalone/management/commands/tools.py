from chatapp.commands.tools import Command

__all__ = ["Command"]
