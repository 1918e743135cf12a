from chatapp.views.files import output

__all__ = ["output"]
