from chatapp.commands.export import Command

__all__ = ["Command"]
