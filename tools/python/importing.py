"""Importing an operator's module or file, without letting it replace an installed package."""

import importlib
import importlib.machinery
import importlib.util
import logging
import os
import site
import sys
import sysconfig
import traceback
from pathlib import Path
from types import ModuleType

from tools.definition import DefinitionError

logger = logging.getLogger(__name__)


def import_source(source: str, folder: Path) -> ModuleType:
    """`source` is a module's name, or a `.py` path relative to `folder`."""
    try:
        if source.endswith(".py"):
            return _import_file((folder / Path(source).expanduser()).resolve())
        if not source.startswith("tools.builtin."):
            search_last(folder)
        return importlib.import_module(source)
    except DefinitionError as error:
        raise DefinitionError(f"{source}: {error}") from error
    except (Exception, SystemExit) as error:
        raise DefinitionError(
            f"{source} can't be loaded: {type(error).__name__}: {error}{line_of(error)}"
        ) from error


def _import_file(path: Path) -> ModuleType:
    """As a part of its package, so that its relative imports work. A plain folder counts as a package."""
    if not path.is_file():
        raise DefinitionError(f"there is no file at {path}.")
    top = path.parent
    while (top / "__init__.py").is_file() and (top.parent / "__init__.py").is_file():
        top = top.parent
    search_last(path.parent)
    importlib.invalidate_caches()
    try:
        inner = path.parent.relative_to(top).parts
        package = _imported_as(path.parent) or ".".join([_package_at(top), *inner])
        importlib.import_module(package)
    except Exception as error:  # A project's __init__.py may need Celery, say, where its tools don't.
        if path.stem == "__init__":
            raise
        logger.warning("%s is loaded without its package, which fails: %r%s", path, error, line_of(error))
        package = _plain_folder(path.parent)
    if path.stem.isidentifier():
        return importlib.import_module(package if path.stem == "__init__" else f"{package}.{path.stem}")
    return _load(f"{package}.file_{abs(hash(path))}", path)  # Such as tools.v2.py.


def _imported_as(folder: Path) -> str | None:
    """The name that the folder has already, as a Django app, say. Its models can't load under a second."""
    for name, module in list(sys.modules.items()):
        if name.rpartition(".")[2] == folder.name and folder in _folders_of(module):
            return name
    return None


def _folders_of(package: ModuleType) -> list[Path]:
    return [Path(each).resolve() for each in getattr(package, "__path__", ())]


def _package_at(folder: Path) -> str:
    """Its own name if that leads to it, so that absolute imports get the same modules. Else a private one."""
    start = folder / "__init__.py"
    if not start.is_file():
        return _plain_folder(folder)
    search_last(folder.parent)
    found = None
    if folder.name.isidentifier():
        found = importlib.util.find_spec(folder.name)
    if found and found.origin and Path(found.origin).resolve() == start:
        return folder.name
    return _load(f"tooltrail_package_{abs(hash(folder))}", start).__name__


def _plain_folder(folder: Path) -> str:
    spec = importlib.machinery.ModuleSpec(f"tooltrail_tools_{abs(hash(folder))}", None, is_package=True)
    spec.submodule_search_locations = [str(folder)]
    return sys.modules.setdefault(spec.name, importlib.util.module_from_spec(spec)).__name__


def _load(name: str, path: Path) -> ModuleType:
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None and spec.loader is not None  # noqa: PT018
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def search_last(folder: Path) -> None:
    """Let tool files import their neighbours, but never shadow an installed package."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def authors_files(error: BaseException | None = None) -> list[Path]:
    """The source files that were imported, or that failed with `error`, but for the installed packages'."""
    names = [getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())]
    while error:
        names += [frame.filename for frame in traceback.extract_tb(error.__traceback__)]
        if isinstance(error, SyntaxError):
            names.append(error.filename)
        error = error.__cause__
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    # Windows counts the environment's own folder, which may be the author's, among the sites.
    libraries = tuple(f"{folder}{os.sep}" for folder in folders if folder != sys.prefix)
    own = {name for name in names if isinstance(name, str) and not name.startswith(libraries)}
    return sorted(Path(name).absolute() for name in own if name.endswith(".py"))


def line_of(error: BaseException) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
    if not frames:
        return ""
    return f" ({frames[-1].filename}, line {frames[-1].lineno})"
