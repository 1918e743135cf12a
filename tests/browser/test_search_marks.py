"""A hit opens with its words marked and in view."""

from playwright.sync_api import expect

from tests.browser.helpers import ask
from tests.support.replies import call, reply
from tests.support.tab import eventually

MARKED = "[...CSS.highlights.get('found') ?? []].map(String)"
IN_VIEW = """() => {
  const [range] = CSS.highlights.get('found') ?? [];
  const top = range?.getBoundingClientRect().top;
  return top > 0 && top < innerHeight;
}"""


def open_hit(page, site, words):
    page.goto(f"{site.url}/search/?q={words}")
    expect(page.locator(".hits mark").first).to_have_text(words)
    page.locator(".hits a").click()
    eventually(lambda: page.evaluate(IN_VIEW))
    return page.evaluate(MARKED)


def test_a_thai_word_and_the_last_word_of_a_long_result(page, api, site):
    lines = "".join(f"Line {number} of the ledger\n" for number in range(12_000))
    api.will(reply(call("echo", "a", value=f"{lines}Reconciled")))
    ask(page, "กรุณาส่งใบแจ้งหนี้ให้ลูกค้าประจำ")
    assert open_hit(page, site, "ลูกค้าประจำ") == ["ลูกค้าประจำ"]
    assert set(open_hit(page, site, "Reconciled")) == {"Reconciled"}


def test_marks_stay_while_the_place_is_revealed_again(page, api, site):
    ask(page, "The quarterly remittance")
    open_hit(page, site, "remittance")
    reveal = """async () => {
      const script = document.querySelector("script[type=module]").src;
      (await import(new URL("trace.js", script))).revealLinked();"""
    assert page.evaluate(f"{reveal} return {MARKED} }}") == ["remittance"]
