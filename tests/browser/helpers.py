from playwright.sync_api import expect


def log(page):
    return page.get_by_role("log")


def said(page):
    return log(page).locator(".said, .item > p")


def box(page):
    return page.locator("textarea[name=message]")


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def row(page, id_):
    return page.locator(f'[data-tool-use-id="{id_}"]')


def until(page, state):
    expect(log(page)).to_have_attribute("data-run-state", state)


def say(page, text="Hello"):
    count = log(page).locator(".said").count()
    box(page).fill(text)
    box(page).press("Enter")
    expect(log(page).locator(".said")).to_have_count(count + 1)


def ask(page, text="Hello"):
    say(page, text)
    until(page, "idle")


def markup(page):
    """The transcript, less the order of attributes, which patching doesn't keep."""
    return log(page).evaluate(
        """function describe(node) {
            if (!node.attributes) return node.data.trim();
            const attributes = [...node.attributes].map((each) => `${each.name}=${each.value}`).sort();
            return [node.tagName, attributes, [...node.childNodes].map(describe).filter(Boolean)];
        }"""
    )
