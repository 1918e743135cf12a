from chatapp.views.chat import answer as markdown

__all__ = ["markdown"]
