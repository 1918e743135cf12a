from chatapp.commands.replay import Command

__all__ = ["Command"]
