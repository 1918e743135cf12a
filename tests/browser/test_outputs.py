import io
from pathlib import Path

import pytest
from openpyxl import load_workbook
from playwright.sync_api import expect

from tests.browser.helpers import ask, button, say, until, violations
from tests.support.output_tools import WORKBOOK
from tests.support.replies import Gate, call, reply, text
from tests.support.servers import ServerProcess


@pytest.fixture(scope="module")
def site(tmp_path_factory, messages_server):
    tools = "tests.support.output_tools"
    process = ServerProcess(tmp_path_factory.mktemp("site"), messages_server, TOOLTRAIL_TOOLS=tools)
    yield process.start().create_admin()
    process.kill()


def test_a_table_is_sorted_and_paged_by_keyboard_while_the_reply_goes_on(page, api):
    api.will(reply(call("late_orders", count=25)), reply(text("So", gate := Gate())))
    say(page)
    card = page.locator("[data-table]")
    first, late = card.locator("td").first, card.get_by_role("button", name="Late")
    for carrier in "Carrier 4", "Northline":
        late.press("Enter")
        expect(first).to_have_text(carrier)
    button(card, "Next page").press("Enter")
    expect(card.get_by_role("status")).to_have_text("Rows 11–20 of 25")
    gate.open()
    until(page, "idle")
    expect(button(card, "Next page")).to_be_focused()
    expect(card.locator("[aria-sort=descending]")).to_have_text("Late")
    with page.expect_download() as started:
        card.get_by_role("link", name="CSV").click()
    assert started.value.suggested_filename == "Late orders by carrier.csv"
    assert Path(started.value.path()).read_text("utf-8-sig").splitlines()[1] == "Northline,412,4.6"
    with page.expect_download() as started:
        card.get_by_role("link", name="XLSX").click()
    sheet = load_workbook(io.BytesIO(Path(started.value.path()).read_bytes())).active
    assert [cell.value for cell in sheet[2]] == ["Northline", 412, 4.6]
    button(card, "Show all").click()
    expect(card.locator("tbody tr")).to_have_count(25)
    page.route("**/rows/*", lambda route: route.abort())
    late.click()
    expect(card.get_by_role("alert")).to_be_visible()


def test_files_download_under_their_names_and_axe_finds_nothing(page, api):
    api.will(reply(call("export_orders", name="Báo cáo.xlsx"), call("report"), call("late_orders", count=11)))
    ask(page)
    with page.expect_download() as started:
        page.get_by_role("link", name="Download Báo cáo.xlsx").click()
    assert (started.value.suggested_filename, Path(started.value.path()).read_bytes()) == (
        "Báo cáo.xlsx",
        WORKBOOK,
    )
    for scheme, width in ("light", 1200), ("dark", 390):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
        assert violations(page, ".output") == []
        assert page.locator("#scroller").evaluate("each => each.scrollWidth <= each.clientWidth")
