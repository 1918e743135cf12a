from playwright.sync_api import expect

from tests.browser.helpers import ask, button, log, say, until
from tests.support.replies import Gate, reply, text

DRAWN = r"""$$\begin{aligned} a &= b \\ c &= d \end{aligned}$$

```mermaid
flowchart LR
A --> B
```

```mermaid
flowchart LR
A -->
```
"""


def test_maths_and_diagrams_are_drawn_and_a_wrong_one_shows_its_source(page, api):
    api.will(reply(text(DRAWN)))
    ask(page)
    for _ in "live", "reloaded":
        good, wrong = log(page).locator(".diagram").all()
        expect(wrong.get_by_text("can't be drawn")).to_be_visible()
        expect(wrong.locator("pre")).to_be_visible()
        good.locator("img").evaluate("image => image.decode()")
        expect(good.locator("pre")).to_be_hidden()
        expect(good.get_by_text("can't be drawn")).to_be_hidden()
        button(log(page).locator(".formula"), "Copy").click()
        expect(button(log(page).locator(".formula"), "Copied")).to_be_visible()
        assert page.evaluate("navigator.clipboard.readText()") == DRAWN.split("\n")[0]
        page.reload()


def test_a_streaming_tables_columns_stay_where_they_are(page, api):
    first, second = Gate(), Gate()
    rows = "| 2 | A much longer cell than any before it |\n" * 200 + "| last | row |\n"
    api.will(reply(text("| a | b |\n|-|-|\n| 1 | x |\n", first, rows, second, "| 3 | y |\n")))
    say(page)
    cells = log(page).locator("td:nth-child(2)")
    expect(cells).to_have_count(1)
    start = cells.first.bounding_box()["x"]
    first.open()
    expect(cells.last).to_have_text("row")
    assert (cells.first.bounding_box()["x"], cells.last.bounding_box()["x"]) == (start, start)
    second.open()
    until(page, "idle")


def test_opening_the_tool_list_drops_a_down_that_is_no_longer_so(page):
    label = page.locator("#tool-list summary").first
    label.evaluate("label => label.insertAdjacentHTML('beforeend', '<small>down</small>')")
    page.locator("[popovertarget=tool-list]").click()
    expect(label).not_to_contain_text("down")
