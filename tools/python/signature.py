"""What a function takes: from Claude, from Tooltrail, and from whatever is bound to it already."""

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from typing import Annotated, Any, get_args, get_origin

import pydantic
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from tools.context import ToolContext
from tools.python import docstrings, hints


def layers(function: Any) -> Iterator[Any]:
    """`function`, and each one inside it: through decorators, partials and bound methods."""
    yield function
    if isinstance(function, functools.partial):
        yield from layers(function.func)
    elif inspect.ismethod(function):
        yield from layers(function.__func__)
    elif hasattr(function, "__wrapped__"):
        yield from layers(function.__wrapped__)


class Signature:
    def __init__(self, function: Callable[..., Any]) -> None:
        found = list(layers(function))
        self.innermost = found[-1]
        module = sys.modules.get(getattr(self.innermost, "__module__", ""))
        self.namespace: dict[str, Any] = getattr(
            self.innermost, "__globals__", vars(module) if module else {}
        )
        documented = (each for each in found if each.__doc__ and each.__doc__ != functools.partial.__doc__)
        self._docstring = inspect.getdoc(next(documented, self.innermost)) or ""

        everything, positions, keywords = _parameters(found)
        positional = [p.name for p in everything if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
        self.bound_names = {*positional[:positions], *keywords}
        free = [p for p in everything if p.name not in self.bound_names]
        self.context_names = [p.name for p in free if self._is_context(p)]
        self.parameters = [p for p in free if p.name not in self.context_names]  # Claude fills these.

    def description(self, with_parameters: bool) -> str:
        own = [] if with_parameters else [parameter.name for parameter in self.parameters]
        return docstrings.split(self._docstring, {*self.bound_names, *self.context_names, *own})[0]

    def input_model(self) -> type[pydantic.BaseModel]:
        described = docstrings.split(self._docstring, {*self.bound_names, *self._names()})[1]
        fields: dict[str, Any] = {}
        for number, parameter in enumerate(self.parameters):
            hint = self._hint(parameter)
            hints.prepare_classes(hint, set())
            texts = _descriptions(hint, parameter.default)
            if described.get(parameter.name):
                texts.append(described[parameter.name])
            # An alias lets a parameter have a name that pydantic keeps for itself, such as `json`.
            options: dict[str, Any] = {"alias": parameter.name}
            if texts:
                options["description"] = " ".join(dict.fromkeys(texts))
            default = ... if parameter.default is parameter.empty else parameter.default
            if isinstance(default, FieldInfo):  # `days: int = Field(1, ge=0)`
                fields[f"field_{number}"] = Annotated[hint, default, pydantic.Field(**options)]
            else:
                fields[f"field_{number}"] = (Annotated[hint, pydantic.Field(**options)], default)
        return pydantic.create_model("Input", __config__=pydantic.ConfigDict(extra="forbid"), **fields)

    def _names(self) -> list[str]:
        return [*self.context_names, *(parameter.name for parameter in self.parameters)]

    def _hint(self, parameter: inspect.Parameter) -> Any:
        is_plain = parameter.annotation is parameter.empty
        if is_plain:
            return Any
        return hints.evaluated(parameter.annotation, self.namespace)

    def _is_context(self, parameter: inspect.Parameter) -> bool:
        with contextlib.suppress(NameError):  # It matters only to input_model(), which reports it.
            hint = self._hint(parameter)
            return hint is ToolContext or ToolContext in get_args(hint)
        return False


def _descriptions(hint: Any, default: object) -> list[str]:
    """Those in `Annotated[int, "Days."]`, and in a `Field(description=…)` there or as the default."""
    notes: list[object] = []
    if get_origin(hint) is Annotated:
        notes += get_args(hint)[1:]
    if isinstance(default, FieldInfo):
        notes.append(default)
    texts = []
    for note in notes:
        if isinstance(note, FieldInfo):
            note = note.description
        if note and isinstance(note, str):
            texts.append(note)
    return texts


def _parameters(found: list[Any]) -> tuple[list[inspect.Parameter], int, set[str]]:
    """All the parameters, how many of them are bound by position, and the keywords that are bound."""
    positions = 0
    keywords = set[str]()
    for layer in found:
        if isinstance(layer, functools.partial):
            positions += len(layer.args)
            keywords = keywords | set(layer.keywords)
        elif inspect.ismethod(layer):
            positions += 1
        elif hasattr(layer, "__signature__"):  # A decorator that supplies an argument says so here.
            break
    return list(inspect.signature(layer).parameters.values()), positions, keywords


class _WithoutTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def schema_of(model: type[pydantic.BaseModel]) -> dict[str, Any]:
    schema = model.model_json_schema(schema_generator=_WithoutTitles)
    del schema["title"]
    return {"type": "object", **schema}
