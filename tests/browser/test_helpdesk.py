"""The help desk example, and the panel on its pages."""

from playwright.sync_api import expect

from tests.browser.helpers import ask, box, button, row, say, until
from tests.support.replies import call, reply

HASHED = """
DEBUG, ALLOWED_HOSTS, STATIC_ROOT = False, ["127.0.0.1"], BASE_DIR / "collected"
STORAGES = {"staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.ManifestStaticFilesStorage"}}
MIDDLEWARE.insert(1, "servestatic.middleware.ServeStaticMiddleware")
"""


def open_ticket(visitor, desk, address="/tickets/311/", name="support"):
    page = visitor.new_page()
    page.goto(f"{desk.url}/login/?next={address}")
    page.get_by_label("Email").fill(f"{name}@example.com")
    page.get_by_label("Password").fill(desk.password)
    button(page, "Sign in").click()
    page.wait_for_url(f"{desk.url}{address}")
    return page, page.frame_locator(".tooltrail-panel iframe")


def test_a_refund_from_the_tickets_page(browser, visitor, desk, api):
    desk.start("runserver")
    asked_for = []
    visitor.on("request", lambda sent: asked_for.append(sent.url))
    page, panel = open_ticket(visitor, desk)
    page.wait_for_load_state("networkidle")
    assert [url for url in asked_for if "/claude/" in url or "/tooltrail/" in url] == []
    page.evaluate("heard = []; addEventListener('tooltrail:changed', (event) => heard.push(event.detail))")

    page.get_by_text("Ask Claude").press("Enter")
    expect(box(panel)).to_be_focused()
    expect(panel.get_by_role("heading", level=1)).to_have_text("Support · about Ticket 311")
    api.will(
        reply(call("read_ticket", "read"), call("look_up_order", order=1042)),
        reply(call("refund", "refund", order=1042, amount=900)),
        reply("The pump is refunded."),
    )
    say(panel, "Refund the pump")
    expect(row(panel, "refund")).to_contain_text("Waiting for Finance")
    with browser.new_context() as elsewhere:
        inbox, _none = open_ticket(elsewhere, desk, "/claude/approvals/", "finance")
        expect(row(inbox, "refund")).to_contain_text("Refund €900.00 on order 1042, which came to €1,250.00")
        expect(inbox.get_by_role("link", name="Ticket 311")).to_have_attribute("href", "/tickets/311/")
        button(inbox, "Approve").click()
        expect(row(inbox, "refund")).to_contain_text("Approved by")
    expect(page.get_by_role("main")).to_contain_text("€900.00 of €1250.00 refunded")
    until(panel, "idle")
    assert page.evaluate("heard") == [{"tool": "refund", "toolUseId": "refund"}]
    expect(row(panel, "read")).to_be_hidden()
    panel.get_by_role("button", name="3 tool calls").click()
    expect(row(panel, "read")).to_be_visible()

    box(panel).fill("A draft")
    box(panel).press("Escape")
    expect(page.get_by_text("Ask Claude")).to_be_focused()
    expect(page.locator(".tooltrail-panel iframe")).to_be_hidden()
    page.goto(f"{desk.url}/tickets/312/")
    page.get_by_text("Ask Claude").click()
    expect(button(panel, "Sum up this ticket.")).to_be_visible()
    expect(box(panel)).to_have_value("")
    page.goto(f"{desk.url}/tickets/311/")
    page.get_by_text("Ask Claude").click()
    expect(panel.get_by_text("The pump is refunded.")).to_be_visible()
    expect(box(panel)).to_have_value("A draft")

    panel.get_by_role("link", name="New chat").click()
    expect(button(panel, "Sum up this ticket.")).to_be_visible()
    ask(panel, "A second chat")
    with visitor.expect_page() as opened:
        panel.get_by_role("link", name="Open in a page of its own").click()
    expect(opened.value.locator(".bar")).to_contain_text("A second chat about Ticket 311")


def test_in_the_admin_on_a_phone_with_hashed_static_files(visitor, desk, api):
    width = 360
    assert desk.set(HASHED).manage("collectstatic", "--no-input").returncode == 0
    for plain in (desk.folder / "collected/tooltrail/js").glob("*.js"):
        if plain.name.count(".") == 1:  # A browser may have last release's under these names.
            plain.write_text("throw new Error('A stale module was loaded')")
    page, panel = open_ticket(visitor, desk.start("uvicorn"), "/admin/desk/ticket/311/change/", "admin")
    page.set_viewport_size({"width": width, "height": 640})
    page.get_by_text("Ask Claude").click()
    api.will(reply(call("close_ticket", resolution="Done")), reply("Half is $x/2$."))
    ask(panel)
    expect(page.locator(".submit-row")).to_contain_text("Reload before you save")
    assert page.locator(".tooltrail-panel iframe").bounding_box() == {
        "x": 0,
        "y": 0,
        "width": width,
        "height": 640,
    }
    assert panel.locator("html").evaluate("(root) => root.scrollWidth") == width
    panel.locator("a[href]:visible, button:visible").first.press("Shift+Tab")  # To the page beneath.
    expect(page.locator(".tooltrail-panel iframe")).to_be_hidden()
    page.keyboard.press("Enter")

    visitor.clear_cookies()
    panel.get_by_role("link", name="New chat").click()
    expect(panel.get_by_role("alert")).to_contain_text("You are signed out")
    button(panel, "Close the chat").click()
    expect(page.locator(".tooltrail-panel iframe")).to_be_hidden()


def test_the_panel_keeps_unsent_work_and_tells_of_no_old_call(visitor, desk, api):
    page, panel = open_ticket(visitor, desk.start("runserver"))

    def reopen():
        page.reload()
        page.evaluate(
            "heard = []; addEventListener('tooltrail:changed', (event) => heard.push(event.detail))"
        )
        page.get_by_text("Ask Claude").click()

    reopen()
    api.will(
        reply(call("close_ticket", "close", resolution="Done")), reply("It is shut."), reply("Left open.")
    )
    ask(panel)
    button(panel, "Regenerate").click()
    panel.locator("#repeat button[value=yes]").click()
    expect(panel.get_by_text("Left open.")).to_be_visible()
    assert len(page.evaluate("heard")) == 1
    reopen()
    button(panel, "Previous version").click()
    expect(panel.get_by_text("It is shut.")).to_be_visible()
    assert page.evaluate("heard") == []

    panel.get_by_role("link", name="New chat").click()
    expect(button(panel, "Sum up this ticket.")).to_be_visible()
    box(panel).fill("Not sent")
    panel.locator("[type=file]").set_input_files({"name": "a.txt", "mimeType": "text/plain", "buffer": b"A"})
    expect(panel.locator("[data-ticket]")).to_be_visible()
    reopen()
    expect(box(panel)).to_have_value("Not sent")
    expect(panel.locator("[data-ticket]")).to_contain_text("a.txt")
    page.get_by_text("Ask Claude").press("Escape")
    expect(page.locator(".tooltrail-panel iframe")).to_be_hidden()
