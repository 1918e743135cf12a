from chatapp.commands.import_ import Command

__all__ = ["Command"]
