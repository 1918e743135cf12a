from chatapp.commands.token import Command

__all__ = ["Command"]
