from axe_playwright_python.sync_playwright import Axe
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


def second_tab(page):
    other = page.context.new_page()
    other.goto(page.url)
    return other


def away_and_back(page):
    page.goto(page.evaluate("location.origin") + "/?another-chat")
    page.go_back()


def ways_to_return(page):
    """Yields after each, so that a loop checks the page as it is, after Back, and after a reload."""
    yield
    away_and_back(page)
    yield
    page.reload()
    yield


def markup(page):
    """The transcript, less the order of attributes, which patching doesn't keep."""
    return log(page).evaluate(
        """function describe(node) {
            if (!node.attributes) return node.data.trim();
            const attributes = [...node.attributes].map((each) => `${each.name}=${each.value}`).sort();
            return [node.tagName, attributes, [...node.childNodes].map(describe).filter(Boolean)];
        }"""
    )


def violations(page, selector=None):
    """What axe finds. Axe().run() would load it again for each run, and send back every rule that passed."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(Axe().axe_script)
    found = page.evaluate(
        """async (selector) => {
            const options = { resultTypes: ["violations"], preload: false };
            return (await axe.run(selector ?? document, options)).violations;
        }""",
        selector,
    )
    return [(each["id"], node["html"][:150]) for each in found for node in each["nodes"][:3]]


def violations_light_or_dark(page):
    found = []
    for scheme in "light", "dark":
        page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
        found += [(page.url, scheme, *each) for each in violations(page)]
    return found
