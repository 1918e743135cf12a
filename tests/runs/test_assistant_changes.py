"""Which assistant answers, and how the page shows a change of it."""

from chatapp.models import Assistant
from tests.support.tab import soup


def changes(tab):
    return [mark.text.split("“")[1].split("”")[0] for mark in tab.page.select("[data-assistant-change]")]


def test_the_transcript_marks_each_change_of_assistant_on_its_branch(tab, open_tab):
    poet = Assistant.objects.create(name="Poet")
    assert changes(tab.ask(assistant=poet.pk).ask()) == []
    assert changes(tab.ask(assistant=0).ask()) == ["Default"]
    last = tab.page.select("[data-action=regenerate]")[-1]["data-message"]
    tab.do("regenerate", message=last, assistant=poet.pk).until("idle")
    assert changes(tab) == changes(open_tab(tab.id)) == ["Default", "Poet"]


def test_a_program_goes_on_with_the_new_default_and_the_page_asks(api, tab, owner):
    tab.ask()
    Assistant.objects.create(name="Ours", system="Ours.", is_default=True)
    assert soup(owner.get(f"/c/{tab.id}/").text).select("#withdrawn:not([hidden])")
    assert (changes(tab.ask()), api.system) == (["Ours"], "Ours.")
    assert not soup(owner.get(f"/c/{tab.id}/").text).select("#withdrawn:not([hidden])")
