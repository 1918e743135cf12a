from chatapp.views.chat import delete, pin, rename

__all__ = ["delete", "pin", "rename"]
