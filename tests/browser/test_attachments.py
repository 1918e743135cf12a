from playwright.sync_api import expect

from tests.browser.helpers import ask, log

TEXT = "miasto;liczba\r\nŁowicz;4\r\n"


def attach(page):
    page.set_extra_http_headers({"Accept-Language": "en-US,en"})
    file = {"name": "miasta.csv", "mimeType": "text/csv", "buffer": TEXT.encode("cp1250")}
    page.locator("#composer [type=file]").set_input_files(file)
    note = page.locator("#attachments small")
    expect(note).to_have_text("Windows-1252 · “£owicz”")
    return note, page.get_by_label("Another encoding for miasta.csv")


def test_the_chip_shows_how_text_was_read_and_its_user_corrects_that(page, api):
    page.set_viewport_size({"width": 360, "height": 700})
    note, menu = attach(page)
    page.reload()
    menu.select_option(label="Windows-1250 · “Łowicz”")
    expect(note).to_have_text("Windows-1250 · “Łowicz”")
    expect(menu).to_be_focused()
    page.reload()
    expect(note).to_have_text("Windows-1250 · “Łowicz”")
    expect(page.get_by_label("Remove miasta.csv")).to_be_in_viewport(ratio=1)
    ask(page, "Look")
    expect(log(page).locator("a.file")).to_contain_text("Windows-1250")
    assert api.messages[0]["content"][0]["source"]["data"] == TEXT


def test_a_pick_that_fails_leaves_the_file_as_its_chip_says(page):
    note, menu = attach(page)
    page.route("**/reread/**", lambda route: route.abort())
    menu.select_option("Windows-1250")
    expect(page.locator("#problem")).to_have_text("miasta.csv: The upload failed.")
    expect(menu).to_have_value("")
    expect(note).to_have_text("Windows-1252 · “£owicz”")
