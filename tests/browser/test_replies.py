import re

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


WIDE = r"""$$\text{rate} = \begin{cases}
1234 & \text{for any order that is placed before the end of the first quarter} \\
5678 & \text{otherwise} \end{cases}$$

$0.\overline{076923}$

```mermaid
flowchart LR
A[Receive the order] --> B[Check the stock] --> C[Take payment (card)]
C --> D[Pack it] --> E[Ship it] --> F[Send a receipt]
```
"""


def test_on_a_phone_a_wide_formula_scrolls_and_a_diagram_can_be_enlarged(page, api):
    page.set_viewport_size({"width": 390, "height": 800})
    api.will(reply(text(WIDE)))
    ask(page)
    expect(log(page).locator("math").first).to_have_css("font-family", re.compile("Tooltrail"))
    assert page.evaluate("document.fonts.load('1em \"Tooltrail Math\"').then((fonts) => fonts.length)") == 1
    frame = log(page).locator("div.formula > div")
    assert frame.evaluate("frame => frame.scrollWidth > frame.clientWidth")
    number, words = (log(page).locator("mtd").nth(n).locator("mn, mtext").bounding_box() for n in (0, 1))
    assert number["x"] + number["width"] < words["x"]
    assert (
        log(page)
        .locator("mtd")
        .evaluate_all("all => all.every((cell) => cell.scrollWidth <= cell.clientWidth)")
    )
    image = log(page).locator(".diagram img")
    image.evaluate("image => image.decode()")
    button(page, "Enlarge").click()
    assert image.evaluate("image => image.width >= image.naturalWidth && image.naturalWidth > 800")
    assert page.evaluate("document.documentElement.scrollWidth") == 390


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
