"""Finding the tools in modules and files. A marked function is offered or refused, and never passed over."""

import inspect
import logging
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from tools.definition import DefinitionError, Tool
from tools.python.describing import as_tool_param, describe
from tools.python.importing import import_source
from tools.python.marking import Mark, mark_of, marks
from tools.python.signature import layers

logger = logging.getLogger(__name__)

BUILTIN = (
    "tools.builtin.clock",
    "tools.builtin.calculator",
    "tools.builtin.weather",
    "tools.builtin.questions",
    "tools.builtin.readers",
    "tools.builtin.delegation",
)


@dataclass(frozen=True)
class _Found:
    source: str
    variable: str
    function: Callable[..., Any]  # The variable's value: decorators included.
    mark: Mark

    @property
    def own_name(self) -> str:
        name = getattr(self.mark.function, "__name__", "")
        return name if name.isidentifier() else self.variable


def load_tools(sources: Iterable[str], folder: Path) -> dict[str, Tool]:
    """Collect the tools of each source: a module's name, or a `.py` path relative to `folder`."""
    modules = {source: import_source(source, folder) for source in sources}
    found = [each for source, module in modules.items() for each in _in_module(source, module)]
    for source, module in modules.items():
        _refuse_hidden(source, module, found)
        if not any(each.source == source for each in found):
            raise DefinitionError(
                f"{source} has no function marked with @tool, and none with a schema beside it."
            )
    found = _outermost([each for each in found if not _is_behind_a_mark(each, found)])
    uses = Counter((each.source, each.own_name) for each in found)
    tools: dict[str, Tool] = {}
    origins: dict[str, str] = {}
    for each in found:
        name = each.own_name if uses[each.source, each.own_name] == 1 else each.variable
        try:
            tool = describe(name, each.function, each.mark)
        except DefinitionError as error:
            raise DefinitionError(f"{each.source}: {error}") from error
        if tool.name in tools:
            places = f"in {origins[tool.name]} and in {each.source}"
            raise DefinitionError(f'Tool "{tool.name}" is defined twice: {places}.')
        tools[tool.name] = tool
        origins[tool.name] = each.source
    return tools


def _in_module(source: str, module: ModuleType) -> Iterator[_Found]:
    values = dict(vars(module))
    # A decorator without functools.wraps loses the mark, but what it returns has the function's place.
    by_place = {id(_in_place_of(mark.function)): mark for mark in marks}
    for variable, value in values.items():
        if callable(value):
            if mark := mark_of(value) or by_place.get(id(value)):
                yield _Found(source, variable, value, mark)
            elif _is_definition(schema := values.get(f"{variable}_schema")):
                yield _Found(source, variable, value, Mark(value, schema=schema))
        elif variable.endswith("_schema") and _is_definition(value):
            name = variable.removesuffix("_schema")
            if name not in values and not any(mark.schema is value for mark in marks):
                logger.warning("%s: %s is not offered, as no function is named %s.", source, variable, name)


def _in_place_of(function: object) -> object:
    module = sys.modules.get(getattr(function, "__module__", ""))
    if not module:
        return None
    return vars(module).get(getattr(function, "__qualname__", ""))


def _is_definition(value: Any) -> bool:
    return issubclass(type(value), Mapping) and "input_schema" in as_tool_param(value)


def _is_behind_a_mark(plain: _Found, found: list[_Found]) -> bool:
    """Whether a marked tool stands for this unmarked function. Offering both would bypass its checks."""
    if plain.mark in marks:
        return False
    own = as_tool_param(plain.mark.schema or {})
    for other in (each for each in found if each.mark in marks):
        theirs = as_tool_param(other.mark.schema or {})
        inside = list(layers(other.mark.function))
        names_used = getattr(getattr(inside[-1], "__code__", None), "co_names", ())
        if theirs.get("input_schema") is own["input_schema"] or plain.function in inside:
            return True
        if plain.variable in names_used and (
            other.mark.needs_approval or theirs.get("name", other.own_name) == own.get("name")
        ):
            logger.warning(
                "%s: %s is not offered by itself, as %s calls it. Mark it with @tool to offer both.",
                *(plain.source, plain.variable, other.variable),
            )
            return True
    return False


def _refuse_hidden(source: str, module: ModuleType, found: list[_Found]) -> None:
    reached = {id(layer) for each in found for layer in layers(each.mark.function)}
    for mark in marks:
        function: Any = list(layers(mark.function))[-1]
        if id(mark.function) in reached or getattr(function, "__globals__", None) is not vars(module):
            continue
        owner, _, name = function.__qualname__.rpartition(".")
        is_method = owner and not owner.endswith("<locals>")
        if is_method and _has_lost_its_mark(module, function.__qualname__):
            cause = "a decorator above @tool hides it. Use functools.wraps in that decorator"
        elif is_method:
            cause = f"it is a method. Bind it to an instance at the top level: {name} = {owner}().{name}"
        elif mark_of(vars(module).get(name)):
            cause = "it is defined twice"
        else:
            cause = "no function at the top level of the module stands for it. Assign it to a name there"
        raise DefinitionError(f'{source}: Tool "{function.__qualname__}" can\'t be offered: {cause}.')


def _has_lost_its_mark(module: ModuleType, path: str) -> bool:
    """Whether the class holds something unmarked in the place of a method, such as `Shop.price`."""
    held: object = module
    for name in path.split("."):
        held = inspect.getattr_static(held, name, None)
    return held is not None and not any(mark_of(layer) for layer in layers(held))


def _outermost(found: list[_Found]) -> list[_Found]:
    """Each function once. Where one name holds a tool and another a wrapper of it, the wrapper counts."""
    kept: list[_Found] = []
    for each in found:
        wrappers = [other.function for other in found if other.mark is each.mark]
        is_wrapped = any(each.function in list(layers(wrapper))[1:] for wrapper in wrappers)
        if not is_wrapped and not any(other.function == each.function for other in kept):
            kept.append(each)
    return kept
