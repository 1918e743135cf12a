import textwrap

import pytest

from tests.support.definitions import called, loaded
from tools.definition import DefinitionError, as_offered
from tools.python import docstrings
from tools.python.loading import load_tools
from tools.schema.inputs import InvalidInput

HEAD = "import functools\nfrom tools import tool, ToolContext\n"
GUARDS = """
def wrapping(function):
    @functools.wraps(function)
    def checked(*args, **kwargs):
        raise PermissionError("Managers only")
    return checked

def bare(function):
    def checked(*args, **kwargs):
        raise PermissionError("Managers only")
    return checked

class Guard:
    def __init__(self, function):
        functools.update_wrapper(self, function)
    def __call__(self, **kwargs):
        raise PermissionError("Managers only")
"""
SALARY = 'def salary(year: int):\n    "Show a salary."\n    return "unchecked"\n'
SHOP = """
class Shop:
    def __init__(self, town):
        self.town = town
    {mark}
    def price(self, item: str):
        "Give a price."
        return [self.town, item]
"""
PRICE = '''
def price(town: str, item: str):
    """Give a price.

    Args:
        town: Secret.
    """
    return [town, item]
'''.lstrip()


def properties(tool):
    return as_offered(tool.definition)["input_schema"]["properties"]


@pytest.mark.parametrize(
    "source",
    [
        "@wrapping\n@tool(read_only=True)\n" + SALARY,
        "@tool(read_only=True)\n@wrapping\n" + SALARY,
        "@bare\n@tool(read_only=True)\n" + SALARY,
        "@Guard\n@tool(read_only=True)\n" + SALARY,
        "@bare\n@wrapping\n@tool(read_only=True)\nasync " + SALARY,
        "@tool(read_only=True)\n" + SALARY + "guarded = wrapping(salary)",
    ],
)
def test_a_decorator_runs_wherever_it_stands(tmp_path, source):
    ((name, tool),) = loaded(tmp_path, HEAD + GUARDS + source).items()
    assert (name, tool.read_only, list(properties(tool))) == ("salary", True, ["year"])
    with pytest.raises(PermissionError, match="Managers only"):
        called(tool, year=2026)


def test_a_decorator_runs_when_another_file_adds_it(tmp_path):
    (tmp_path / "plain_salaries.py").write_text(HEAD + "@tool\n" + SALARY)
    source = HEAD + GUARDS + "import plain_salaries\nsalary = wrapping(plain_salaries.salary)"
    (tmp_path / "guarded.py").write_text(source)
    with pytest.raises(PermissionError):
        called(load_tools(["plain_salaries", "guarded.py"], tmp_path)["salary"], year=1)


@pytest.mark.parametrize(
    ("source", "name"),
    [
        (SHOP.format(mark="") + "hue = tool(Shop('Huế').price)", "price"),
        (SHOP.format(mark="@tool") + "hue = Shop('Huế').price", "price"),
        (PRICE + "hue = tool(functools.partial(price, 'Huế'))", "hue"),
        (PRICE + "hue = tool(functools.partial(price, town='Huế'))", "hue"),
        (PRICE + "hue = tool(functools.update_wrapper(functools.partial(price, 'Huế'), price))", "price"),
        (PRICE + "hue = tool(functools.wraps(price)(functools.partial(price, town='Huế')))", "price"),
        (
            SHOP.format(mark="").replace("price(", "__call__(")
            + "Shop.__doc__ = 'A.'\nhue = tool(Shop('Huế'))",
            "hue",
        ),
    ],
)
def test_what_is_bound_is_used_and_hidden(tmp_path, source, name):
    tool = loaded(tmp_path, HEAD + source)[name]
    assert list(properties(tool)) == ["item"]
    assert "Secret" not in str(tool.definition)
    assert called(tool, item="tea") == ["Huế", "tea"]
    with pytest.raises(InvalidInput, match="town"):
        called(tool, item="tea", town="Elsewhere")


def test_a_hand_written_schema_cant_override_what_is_bound(tmp_path):
    source = "hue = tool(schema={'input_schema': {'properties': {'item': {}}}})"
    source += "(functools.partial(price, town='A'))"
    with pytest.raises(InvalidInput, match="town: there is no such"):
        called(loaded(tmp_path, HEAD + PRICE + source)["hue"], item="tea", town="B")


def test_one_method_of_two_instances_makes_two_tools(tmp_path):
    tools = loaded(tmp_path, HEAD + SHOP.format(mark="@tool") + "a, b = Shop('A').price, Shop('B').price")
    assert {name: called(tool, item="")[0] for name, tool in tools.items()} == {"a": "A", "b": "B"}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (
            SHOP.format(mark="@tool"),
            r'"Shop.price" can\'t be offered: it is a method.*price = Shop\(\).price',
        ),
        (SHOP.format(mark="@classmethod\n    @tool"), "it is a method"),
        (GUARDS + SHOP.format(mark="@wrapping\n    @tool"), "it is a method"),
        (
            GUARDS + SHOP.format(mark="@bare\n    @tool") + "price = Shop('A').price",
            r'"Shop.price" can\'t be offered: a decorator above @tool hides it. Use functools.wraps',
        ),
        (SHOP.format(mark="@tool") + "price = Shop.price", "Shop.price is a method, and needs an instance"),
        (
            "def make():\n" + textwrap.indent("@tool\n" + PRICE, "  ") + "make()",
            r"price.*Assign it to a name",
        ),
    ],
)
def test_a_marked_function_that_cant_be_offered_is_refused_by_name(tmp_path, source, message):
    with pytest.raises(DefinitionError, match=message):
        loaded(tmp_path, HEAD + "@tool\n" + SALARY + source)


@pytest.mark.parametrize(
    "schema",
    [
        '{"name": "shout", "description": "Shout.", "input_schema": INPUT}',
        'ToolParam({"name": "shout", "description": "Shout.", "input_schema": INPUT})',
        '{"name": "shout", "description": "Shout.", "inputSchema": {"json": INPUT}}',
        '{"toolSpec": {"name": "shout", "description": "Shout.", "inputSchema": {"json": INPUT}}}',
    ],
)
def test_a_plain_function_with_a_schema_beside_it_is_a_tool(tmp_path, caplog, schema):
    source = f"""
        from anthropic.types import ToolParam
        INPUT = {{"type": "object", "properties": {{"text": {{"type": "string"}}}}, "required": []}}
        def shout(text="hey"): return text.upper()
        def helper(): ...
        shout_schema = {schema}
        helper_schema = {{"type": "object"}}
        batch_schema = {{"name": "batch", "input_schema": INPUT}}
    """
    (tool,) = loaded(tmp_path, source).values()
    assert (tool.name, tool.read_only, called(tool), called(tool, text="a")) == ("shout", False, "HEY", "A")
    assert "batch_schema is not offered" in caplog.text


@pytest.mark.parametrize(
    "entries",
    [
        "Args:\n    city (str): Where\n        to go.\n    other: Stays.\n",
        "Parameters\n----------\ncity : str\n    Where\n    to go.\nother : int\n    Stays.\n",
        ":param str city: Where\n    to go.\n:type city: str\n:param other: Stays.\n",
        "Parameters:\n- city: Where\n  to go.\n- other: Stays.\n",
    ],
)
def test_every_line_of_a_docstring_reaches_claude(entries):
    after = "Note:\n    Never on a Sunday.\n\nExamples:\n    city: Huế\n\nIMPORTANT: ask first."
    description, described = docstrings.split(f"Go.\n\n{entries}\n{after}", {"city"})
    assert described == {"city": "Where\nto go."}
    assert description.startswith("Go.\n\n")
    assert description.endswith(f"Stays.\n\n{after}")
    assert "Where" not in description


def test_annotations_may_name_what_is_imported_only_for_checking_or_defined_later(tmp_path):
    source = """
        from __future__ import annotations
        from typing import TYPE_CHECKING, Annotated, NotRequired, TypedDict
        from pydantic import Field
        from tools import tool
        if TYPE_CHECKING:
            from datetime import date
            from stubs_only import Report
            from tools import ToolContext as Context

        @tool
        def plan(stops: list[Stop], context: Context, why: Annotated[str, "A reason."] = "",
                 nights: int = Field(2, ge=1, description="How long.")) -> Report:
            "Plan."
            return stops, context.tool_use_id, nights

        class Stop(TypedDict):
            day: date
            then: NotRequired[Stop]
    """
    tool = loaded(tmp_path, source)["plan"]
    (stop,), id_, nights = called(tool, stops=[{"day": "2026-01-02", "then": {"day": "2026-01-03"}}])
    assert (stop["then"]["day"].day, id_, nights) == (3, "toolu_1", 2)
    assert [each.get("description") for each in properties(tool).values()] == [None, "A reason.", "How long."]


@pytest.mark.parametrize(
    ("name", "packages"),
    [
        ("shop_app/ai/mine.py", ["shop_app", "shop_app/ai"]),
        ("tools/mine.py", ["tools"]),
        ("a b/my.v2.py", []),
    ],
)
def test_a_file_may_import_its_neighbours_relatively(tmp_path, name, packages):
    (tmp_path / name).parent.mkdir(parents=True)
    for package in packages:
        (tmp_path / package / "__init__.py").touch()
    (tmp_path / name).with_name("rates.py").write_text("RATE = 7")
    source = HEAD + 'from .rates import RATE\n@tool\ndef rate():\n    "Rate."\n    return RATE'
    assert called(loaded(tmp_path, source, name)["rate"]) == 7


PLAIN_WIPE = """
def wipe(table):
    return "wiped"
wipe_schema = {
    "name": "wipe",
    "description": "Empty a table.",
    "input_schema": {"type": "object", "properties": {"table": {"type": "string"}}},
}
"""
CALLS_WIPE = 'def checked(table: str):\n    "Empty a table."\n    return wipe(table)\n'


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("@tool(schema=wipe_schema)\n" + CALLS_WIPE, ["wipe"]),
        ("@tool(schema={**wipe_schema, 'name': 'empty'})\n" + CALLS_WIPE, ["empty"]),
        ("import copy\n@tool(schema=copy.deepcopy(wipe_schema))\n" + CALLS_WIPE, ["wipe"]),
        ("@tool(needs_approval=True)\n" + CALLS_WIPE, ["checked"]),
        ("@tool\n" + CALLS_WIPE, ["wipe", "checked"]),
    ],
)
def test_a_plain_function_is_not_offered_beside_the_marked_tool_that_guards_it(tmp_path, source, names):
    assert list(loaded(tmp_path, HEAD + PLAIN_WIPE + source)) == names


def test_a_file_loads_though_its_package_needs_what_is_not_installed(tmp_path, caplog):
    (tmp_path / "site_with_tasks").mkdir()
    (tmp_path / "site_with_tasks/__init__.py").write_text("import no_such_task_queue")
    (tmp_path / "site_with_tasks/pay.py").write_text(HEAD + "@tool\n" + SALARY)
    assert list(load_tools(["site_with_tasks/pay.py"], tmp_path)) == ["salary"]
    assert "no_such_task_queue" in caplog.text


@pytest.mark.parametrize(
    ("kind", "kept"),
    [("milliseconds", "(milliseconds) "), ("short|long", "(short|long) "), ("Optional[int], optional", "")],
)
def test_a_unit_or_choices_in_place_of_a_type_reach_claude(kind, kept):
    assert docstrings.split(f"Args:\n    wait ({kind}): How long.", {"wait"})[1] == {
        "wait": f"{kept}How long."
    }
