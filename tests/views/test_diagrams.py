import sys
from xml.etree import ElementTree

import pytest

from chatapp.conversations import deletion
from chatapp.files import child_process
from chatapp.models import Message, Share
from chatapp.render.markdown import diagrams
from tests.support.replies import Gate, reply, text


@pytest.fixture
def figure(api, tab):
    def figure(source):
        api.will(reply(f"```mermaid\n{source}\n```"))
        return tab.ask().page.select(".diagram")[-1]

    return figure


def words_in(svg):
    return " ".join("".join(ElementTree.fromstring(svg).itertext()).split())


def test_a_diagram_is_an_image_that_can_run_and_fetch_nothing(figure, owner):
    source = 'flowchart LR\nA["Đường <script>x</script>"] --> B\nclick A "javascript:x"'
    shown = figure(source)
    response = owner.get(shown.img["src"])
    assert shown.pre.text == source + "\n"
    assert "Đường" in words_in(response.content)
    assert response["Content-Type"] == "image/svg+xml"
    assert (
        response["Content-Security-Policy"]
        == "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox"
    )
    assert owner.get(shown.img["src"].replace(".svg", "x.svg")).status_code == 404


def test_only_readers_of_its_message_get_a_picture_and_only_while_it_exists(figure, tab, owner, boss, client):
    first = figure("flowchart LR\nA --> B").img["src"]
    share = Share.objects.create(conversation_id=tab.id, leaf=Message.objects.latest("pk"), is_public=True)
    later = figure("flowchart LR\nC --> D").img["src"]
    shared, not_shared = (each.replace(f"/c/{tab.id}/", share.get_absolute_url()) for each in (first, later))
    assert shared in client.get(share.get_absolute_url()).text
    assert [each.get(first).status_code for each in (owner, boss, client)] == [200, 200, 302]
    assert [client.get(each).status_code for each in (shared, not_shared)] == [200, 404]
    Share.objects.update(is_public=False)
    assert client.get(shared).status_code == 404
    deletion.delete([tab.id])
    assert [owner.get(each).status_code for each in (first, shared)] == [404, 404]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "label"),
    [
        ("A[Order] --> B[Pay (card or cash)]", "Pay (card or cash)"),
        ("A{Paid (yet)?} --> B", "Paid (yet)?"),
        ("A -->|yes (often)| B[(Ledger)]", "yes (often)"),
        ("A(Ship (boxed)) --> B((End))", "Ship (boxed)"),
        ('A["Kept [as is]"] --> B([Start (now)])', "Kept [as is]"),
        ("A[(Orders (EU))] --> B[f(x) + g(y)]", "f(x) + g(y)"),
        ("A[f(g(x))] --> B[rows[0]]", "f(g(x))rows[0]"),
        ("subgraph S [Web (public)]\nA --> B\nend", "Web (public)"),
        ('A[say "hi" (x)] --> B', 'say "hi" (x)'),
        ('A[5" nail (steel)] --> B[6" nail]', '5" nail (steel)6" nail'),
        (r'A["say \"hi\" now"] --> B', 'say "hi" now'),
        ('A[f(x)] -->|"one"| B -->|"two"| C', "onetwo"),
        ("A --> B(((End (x))))", "End (x)"),
        ("A -- yes (often) --> B[f(x)]", "yes (often)"),
        ("subgraph Web (public)\nA --> B[f(x)]\nend", "Web (public)"),
        ('A[f(x)] --> B@{ shape: rect, label: "Set" }', "f(x)Set"),
    ],
)
def test_a_label_with_parentheses_and_no_quotes_is_drawn(line, label):
    assert label in words_in(diagrams.draw(f"graph TD\n{line}"))


@pytest.mark.parametrize("child", ["import os; os._exit(139)", "import threading; threading.Event().wait()"])
def test_a_drawing_that_crashes_or_hangs_fails_alone(figure, owner, child, monkeypatch):
    call = child_process.call
    monkeypatch.setattr(child_process, "call", lambda *_, **limits: call("builtins:exec", child, **limits))
    monkeypatch.setattr(diagrams, "MOST_SECONDS", 0.3)
    assert owner.get(figure(f"pie\n%% {child}").img["src"]).status_code == 422


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such limit")
def test_a_drawing_that_computes_without_end_is_stopped_by_its_processor_time(monkeypatch, caplog):
    call, spin = child_process.call, "while True: pass"
    monkeypatch.setattr(
        child_process, "call", lambda *_, **limits: call("builtins:exec", spin, **limits, nice=False)
    )
    monkeypatch.setattr(diagrams, "MOST_CPU_SECONDS", 1)
    assert diagrams.draw("pie\n%% without end") is None
    assert "ended with status" in caplog.text


def test_a_huge_diagram_is_its_source_with_a_note(figure):
    source = "flowchart LR\n" + "A --> B\n" * 3000
    shown = figure(source)
    assert shown.has_attr("data-undrawn")
    assert (shown.img, shown.select_one("[open] pre").text) == (None, source + "\n")


def test_a_diagram_is_drawn_once_its_response_has_ended(api, tab):
    api.will(
        reply(
            text("```mermaid\nflowchart LR\nA --> B\n```\nThat is how it goes, from A to B.", gate := Gate())
        )
    )
    assert not tab.send().shows("from A to B").page.img
    gate.open()
    assert tab.until("idle").page.img
