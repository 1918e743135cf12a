"""The `@tool` decorator. It only marks: a tool is described once its whole module has loaded."""

import functools
import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from types import MethodType
from typing import Any, TypeVar, cast, overload

from tools.approvals import Ask

F = TypeVar("F", bound=Callable[..., Any])

Rule = Callable[..., "bool | Ask | Awaitable[bool | Ask]"]

_ATTRIBUTE = "__tooltrail_mark__"


@dataclass(frozen=True, eq=False)
class Mark:
    function: Callable[..., Any]  # As `@tool` got it, without the decorators above.
    read_only: bool = False
    needs_approval: bool | Rule = False
    timeout: float | None = None
    schema: Mapping[str, Any] | None = None
    background: bool = False
    secrets: Sequence[str] = ()
    permission: str | None = None


# Every mark that was made. A class, or a decorator that keeps no attributes, can hide one from its module.
marks: list[Mark] = []


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(
    *,
    read_only: bool = False,
    needs_approval: bool | Rule = False,
    background: bool = False,
    timeout: float | None = None,
    schema: Mapping[str, Any] | None = None,
    secrets: Sequence[str] = (),
    permission: str | None = None,
) -> Callable[[F], F]: ...
def tool(
    function: F | None = None,
    /,
    *,
    read_only: bool = False,
    needs_approval: bool | Rule = False,
    background: bool = False,
    timeout: float | None = None,
    schema: Mapping[str, Any] | None = None,
    secrets: Sequence[str] = (),
    permission: str | None = None,
) -> F | Callable[[F], F]:
    """Offer a function to Claude. It can still be called as before.

    Args:
        read_only: The tool changes nothing, so it is safe to run again after a crash.
        needs_approval: Each call waits until the user approves it. Or a rule: a function that takes any of
            the tool's parameters by name, and returns False, True or an `Ask`.
        background: The tool is slow, so Claude and the user may go on while a call of it runs.
        timeout: Seconds that one call may take. By default the server's limit (60), or an hour in the
            background.
        schema: A hand-written ToolParam, used instead of the signature and docstring.
        secrets: Names of values that each user enters once. The tool reads one with `context.secret`.
        permission: A Django permission, such as "shop.change_order". Only users who have it get the tool.
    """
    if function is not None and not (callable(function) or isinstance(function, classmethod)):
        raise TypeError(f"@tool takes options by name, as in @tool(read_only=True), and not {function!r}.")

    def decorate(function: F) -> F:
        if inspect.ismethod(function) or inspect.isbuiltin(function) or mark_of(function):
            # It can't hold a mark, or can't hold another.
            function = cast(F, functools.update_wrapper(functools.partial(function), function))
        marks.append(
            Mark(function, read_only, needs_approval, timeout, schema, background, secrets, permission)
        )
        setattr(function, _ATTRIBUTE, marks[-1])
        return function

    return decorate if function is None else decorate(function)


def mark_of(value: object) -> Mark | None:
    """`functools.wraps` copies a mark to the wrapper, so this finds it through such decorators."""
    # Looked up statically, because a module's lazy objects would be woken by getattr().
    holder = value.__func__ if type(value) is MethodType else value
    found = inspect.getattr_static(holder, _ATTRIBUTE, None)
    return found if isinstance(found, Mark) else None
