"""An answer's sources, wherever it is read."""

import uuid

import pytest

from chatapp.models import ApiToken, Assistant, CatalogTool, Conversation, Share
from tests.support import fetch
from tests.support.files import attach, encoded, pdf
from tests.support.replies import Gate, call, cited, in_source, on_page, raw_call, reply, text, whole
from tests.support.sources import AGREE, REFUNDED, RETURNS, cards, citing, finding
from tests.support.tab import eventually, soup


def test_a_mark_shows_as_it_streams_and_opens_its_passage(api, tab):
    gate = Gate()
    api.will(finding(), citing(text(" And", gate, " so on.")))
    tab.send()
    eventually(lambda: len(tab.page.select("p > .cite")) == 2)
    assert cards(tab.page)[0] == "Returns Damaged goods are refunded. Open at example.com Found by find …f"
    gate.open()
    prose = tab.until("idle").page.select_one("p:has(> .cite)")
    assert (prose.text, prose.strong.text) == ("It is refunded1. Ask Finance.2 And so on.", "Ask Finance.")
    card = tab.page.find(id=prose.select(".cite")[1]["popovertarget"])
    assert (card.b.text, card.blockquote.text) == ("Limits <i>", "Finance must <b>agree</b>.")
    assert [link["href"].partition("#")[2] for link in card.select("a")] == [tab.row("f")["id"]]
    assert [link["href"] for link in tab.page.select(".sources li a")] == [RETURNS[2]]


@pytest.mark.parametrize(
    ("before", "words", "after", "holder"),
    [
        ("| A |\n|---|\n", "| Cell |\n", "| Next |", "td"),
        ("- ", "One\n", "- Two", "li"),
        ("# ", "Heading\n\n", "Text", "h1"),
        ("See ", "https://example.com/a", " now", "p"),
        ("Run:\n", "```sh\nls\n```\n", "\nThen", "p"),
        ("It is:\n\n", "$$\na^2\n$$", "\n\nThen", "p"),
        ("```sh\n", "ls", "\n```", None),
        ("Run:\n\n", " ", "```sh\nls\n```", None),
        ("One\n\n", "Two\n\n---", "\n\nThen", "p"),
        ("Use `", "ls", "` here", None),
        ("1. ```sh\n   ls\n   ```\n\n", "Done.", "", "p"),
        ("````md\n```\n````\n\n```sh\n", "rm x", "\n```", None),
        ("So $", "x=2", "$ holds", None),
        ("So $$", "E=mc^2", "$$ holds", None),
        ("It costs ", "$5", ", or $6.", "p"),
        ("See [", "the rule", "](https://example.com).", "p"),
    ],
)
def test_a_mark_breaks_no_markdown(api, open_tab, before, words, after, holder):
    api.will(finding(), reply(before, cited(words, REFUNDED), after), reply(before + words + after))
    marked, plain = (soup("".join(open_tab().ask().shown[-1][1])) for _ in range(2))
    assert len(cards(marked)) == 1
    for page in marked, plain:
        for other in page.select(".sources, .turn"):
            other.decompose()
    assert [mark.parent.name for mark in marked.select(".cite")] == ([holder] if holder else [])
    for mark in marked.select(".cite"):
        (mark.parent if mark.parent.text == mark.text else mark).decompose()
    assert str(marked) == str(plain)


def test_a_pdf_is_cited_by_page_with_its_file(api, tab, owner):
    attached, found = pdf(3), pdf(2)
    answer = reply(cited("Yours", on_page(0, "file", "A", 3)), cited(" Ours", on_page(1, "b.pdf", "B", 2)))
    api.will(finding(sources=[], name="b.pdf", data=encoded(found)), answer)
    tab.ask(attachments=attach(owner, tab, attached))
    assert cards(tab.page) == [
        "file, page 3 A Download the file",
        "b.pdf, page 2 B Download the file Found by find …f",
    ]
    assert [owner.get(link["href"]).content for link in tab.page.select(".cited [download]")] == [
        attached,
        found,
    ]


def test_a_fetched_page_is_cited_with_its_address(api, tab):
    CatalogTool.objects.filter(name="web_fetch").update(policy="allow")
    source = {"type": "text", "media_type": "text/plain", "data": "Shut at nine."}
    page = {"type": "document", "source": source, "title": "Hours", "citations": {"enabled": True}}
    result = {"type": "web_fetch_result", "url": "https://example.com/hours", "content": page}
    place = {"document_index": 0, "start_char_index": 0, "end_char_index": 13}
    citation = {"type": "char_location", "cited_text": "Shut at nine.", "document_title": "Hours", **place}
    fetching = raw_call("web_fetch", "{}", id="w", type="server_tool_use")
    fetched = whole({"type": "web_fetch_tool_result", "tool_use_id": "w", "content": result})
    api.will(reply(fetching, fetched, cited("At nine", citation)))
    assert cards(tab.ask().ask().page) == ["Hours Shut at nine. Open at example.com Found by web_fetch …w"]


def test_a_source_has_one_number_and_the_call_that_it_came_from(api, tab):
    again = in_source(2, "Returns", "Unwanted ones are not.", RETURNS[2])
    api.will(finding("a"), finding("b"), reply(cited("One", REFUNDED, AGREE), cited(" Two", again)))
    tab.ask()
    assert [mark.text for mark in tab.page.select("p > .cite")] == ["1", "2", "1"]
    assert [card[-2:] for card in cards(tab.page)] == ["…a", "…a", "…b"]
    assert len(tab.page.select(".sources li")) == 2


def everywhere(server, tab, owner, client):
    """The answer from each place that has it."""
    owner.post(f"/c/{tab.id}/share/", {"public": "on"})
    shared = soup(client.get(Share.objects.get().get_absolute_url()).text)
    token = {"Authorization": f"Bearer {ApiToken.issue(owner.user)}"}
    return {
        "page": "".join(cards(tab.page)),
        "copy": owner.get(tab.page.select_one(".turn [data-copy]")["data-copy"]).text,
        "export": owner.get(f"/c/{tab.id}/export/markdown/").text.rpartition("It is refunded")[2],
        "share": "".join(cards(shared)),
        "shared copy": client.get(shared.select_one(".turn [data-copy]")["data-copy"]).text,
        "api": str(
            fetch.get(f"{server.url}/api/conversations/{tab.id}", headers=token).json()["messages"][-1]
        ),
    }


@pytest.mark.parametrize(("shows_details", "shows_sources"), [(True, False), (False, True), (False, False)])
def test_they_are_kept_everywhere_unless_the_assistant_hides_them(
    api, server, tab, owner, client, shows_details, shows_sources
):
    assistant = Assistant.objects.create(name="A", shows_details=shows_details, shows_sources=shows_sources)
    api.will(finding(), citing(0.2))
    tab.ask(assistant=assistant.pk)
    found = everywhere(server, tab, owner, client) | {"frames": str(tab.frames)}
    shown = {place for place, words in found.items() if "Damaged goods" in words}
    assert shown == (set(found) if shows_details or shows_sources else set())
    assert shows_details or "Unwanted" not in str(found)


def test_copy_and_the_api_say_which_words_rest_on_which(api, server, tab, owner, client):
    api.will(finding(), citing(), finding(), citing())
    assert everywhere(server, tab.ask(), owner, client)["copy"].splitlines() == [
        "It is refunded [1]. **Ask Finance.** [2]",
        "",
        "Sources:",
        "",
        r"- \[1\] [Returns](<https://example.com/returns>) “Damaged goods are refunded.”",
        r"- \[2\] Limits \<i\> “Finance must \<b\>agree\</b\>.”",
    ]
    answer = fetch.post(
        f"{server.url}/api/conversations/{uuid.uuid4()}/messages",
        json={"id": str(uuid.uuid4()), "text": "Hi"},
        headers={"Authorization": f"Bearer {ApiToken.issue(owner.user)}"},
    ).json()
    assert answer["text"] == "It is refunded. **Ask Finance.**"
    assert answer["sources"][0] == {
        "claim": "It is refunded",
        "quote": "Damaged goods are refunded.",
        "title": "Returns",
        "pages": "",
        "url": RETURNS[2],
        "call": "f",
    }
    assert answer["sources"][1]["url"] == ""


def test_the_demo_cites_the_call_of_its_own_turn(tab):
    prompt = "May I refund a broken pump? Cite the handbook."
    tab.ask(prompt, demo=True).ask(prompt, demo=True)
    assert [card[-4:] for card in cards(tab.page)[::2]] == [id_[-4:] for id_ in tab.calls]


def test_a_hidden_trace_shows_nothing_that_is_no_source(api, tab):
    assistant = Assistant.objects.create(name="A", shows_details=False, shows_sources=True)
    inside = in_source(0, "The tool's result", "Our margin is 42.")
    api.will(finding(remark="Our margin is 42."), reply(cited("It pays.", inside), 0.2))
    tab.ask(assistant=assistant.pk).shows("It pays.")
    assert "margin" not in str(tab.frames)


def test_copied_code_and_formulas_have_no_marks(api, tab, owner):
    parts = (
        "Run `",
        cited("rm a", REFUNDED),
        "` for $$",
        cited("x=2", REFUNDED),
        "$$",
        cited(" now.", REFUNDED),
    )
    api.will(finding(), reply(*parts))
    copied = owner.get(tab.ask().page.select_one(".turn [data-copy]")["data-copy"]).text
    assert copied.splitlines()[0] == "Run `rm a` for $$x=2$$ now. [1]"


def test_cited_words_before_a_call_are_a_part_of_the_answer(api, tab, owner):
    api.will(finding(), citing(call("echo", value=1)), reply(call("echo", value=2)), reply("Done."))
    assert not tab.ask().page.select_one(".cite").find_parent(hidden=True)
    copied = owner.get(f"/c/{tab.id}/answers/{Conversation.objects.get().leaf_id}/").text
    assert copied.startswith("It is refunded [1].")
