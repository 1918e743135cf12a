from playwright.sync_api import expect

from tests.browser.helpers import button


def test_the_import_form_names_the_limit(page, site, tmp_path):
    with (path := tmp_path / "large.json").open("wb") as file:
        file.truncate(150_000_000)
    page.goto(f"{site.url}/import/")
    page.locator("[type=file]").set_input_files(path)
    button(page, "Import").click()
    expect(page.get_by_text("TOOLTRAIL_MAX_IMPORT_BYTES")).to_be_visible()


def test_a_frame_over_the_limit_gets_an_answer(page):
    answer = page.evaluate("""async () => {
        const { Socket } = await import(new URL("socket.js", document.querySelector("script[src]").src));
        const path = () => `/ws/c/${crypto.randomUUID()}/`;
        let socket;
        await new Promise((onStatus) => (socket = new Socket({ path, onFrame() {}, onStatus })));
        return socket.request({ type: "send", id: "long", text: "x".repeat(3_000_000) });
    }""")
    assert (answer["type"], answer["id"]) == ("error", "long")
    assert "TOOLTRAIL_MAX_MESSAGE_CHARS" in answer["message"]
