from chatapp.commands.send import Command

__all__ = ["Command"]
