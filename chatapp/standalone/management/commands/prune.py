from chatapp.commands.prune import Command

__all__ = ["Command"]
