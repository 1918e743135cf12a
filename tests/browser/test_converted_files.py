from playwright.sync_api import expect

from tests.browser.helpers import ask, log
from tests.support.office import pptx


def test_chips_say_what_claude_gets_and_fit_a_phone(page, api):
    page.set_viewport_size({"width": 360, "height": 700})
    contents = {"Plan.pptx": pptx("Plan", "Speak slowly"), "Orders of the whole year.csv": b"1,2\n" * 110_000}
    notes = ["As text, without pictures", "Claude gets the first 20,000 characters"]
    for name, data in contents.items():
        page.locator("#composer [type=file]").set_input_files({"name": name, "mimeType": "", "buffer": data})
    expect(page.locator("#attachments small")).to_contain_text(notes)
    for remove in page.locator("#attachments button").all():
        expect(remove).to_be_in_viewport(ratio=1)
    ask(page, "Look")
    expect(log(page).locator("a.file")).to_contain_text(notes)
    assert "Speak slowly" in api.messages[0]["content"][0]["source"]["data"]
