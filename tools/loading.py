"""Finding the tools in modules and files."""

import importlib
import importlib.util
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from tools.definition import DefinitionError, Tool, tool_of

BUILTIN = ("tools.builtin.clock", "tools.builtin.calculator", "tools.builtin.weather")


def load_tools(sources: Iterable[str], folder: Path) -> dict[str, Tool]:
    """Collect the tools of each source: a module's name, or a `.py` path relative to `folder`."""
    found: dict[str, Tool] = {}
    origins: dict[str, str] = {}
    for source in sources:
        tools = [tool for value in vars(_import(source, folder)).values() if (tool := tool_of(value))]
        if not tools:
            raise DefinitionError(f"{source} has no function marked with @tool.")
        for tool in tools:
            if found.setdefault(tool.name, tool) is not tool:
                raise DefinitionError(
                    f'Tool "{tool.name}" is defined twice: in {origins[tool.name]} and in {source}.'
                )
            origins[tool.name] = source
    return found


def _import(source: str, folder: Path) -> ModuleType:
    try:
        if source.endswith(".py"):
            return _import_file((folder / Path(source).expanduser()).resolve())
        if source not in BUILTIN:
            _search_last(folder)
        return importlib.import_module(source)
    except DefinitionError as error:
        raise DefinitionError(f"{source}: {error}") from error
    except Exception as error:
        raise DefinitionError(
            f"{source} can't be loaded: {type(error).__name__}: {error}{_line_of(error)}"
        ) from error


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise DefinitionError(f"there is no file at {path}.")
    # Named by its path, so that a file called tools.py or json.py replaces nothing.
    name = f"tooltrail_tools_{abs(hash(path))}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None and spec.loader is not None  # noqa: PT018
        _search_last(path.parent)
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _search_last(folder: Path) -> None:
    """Let tool files import their neighbours, but never shadow an installed package."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def _line_of(error: Exception) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
    return f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
