from xml.etree import ElementTree

import pytest

from chatapp.render import diagrams, markdown
from chatapp.render.growing import GrowingMarkdown
from tests.support.tab import soup

pytestmark = pytest.mark.django_db(transaction=True)


def figure(source):
    return soup("".join(markdown.render(f"```mermaid\n{source}\n```")))


def test_a_diagram_is_an_image_that_can_run_and_fetch_nothing(client):
    source = 'flowchart LR\nA["Đường <script>x</script>"] --> B\nclick A "javascript:x"'
    shown = figure(source)
    response = client.get(shown.img["src"])
    assert shown.pre.text == source + "\n"
    assert "Đường" in "".join(ElementTree.fromstring(response.content).itertext())
    assert response["Content-Type"] == "image/svg+xml"
    assert response["Content-Security-Policy"] == "default-src 'none'; style-src 'unsafe-inline'; sandbox"
    assert client.get(shown.img["src"].replace(".svg", "x.svg")).status_code == 404


@pytest.mark.parametrize("child", ["import os; os._exit(139)", "import threading; threading.Event().wait()"])
def test_a_drawing_that_crashes_or_hangs_fails_alone(client, child, tmp_path, monkeypatch):
    (tmp_path / "child.py").write_text(child)
    monkeypatch.setattr(diagrams, "_CHILD", tmp_path / "child.py")
    monkeypatch.setattr(diagrams, "MOST_SECONDS", 0.3)
    assert client.get(figure(f"pie\n%% {child}").img["src"]).status_code == 422


def test_a_huge_diagram_is_its_source_with_a_note():
    source = "flowchart LR\n" + "A --> B\n" * 3000
    shown = figure(source)
    assert (shown.img, shown.select_one("[data-undrawn] [open] pre").text) == (None, source + "\n")


def test_a_diagram_is_not_drawn_while_it_is_written():
    growing = GrowingMarkdown()
    growing.add("```mermaid\nflowchart LR\nA -->")
    assert not soup("".join(growing.render())).img
    growing.add(" B\n```\nThat is how it goes, from A to B.")
    assert soup("".join(growing.render())).img
