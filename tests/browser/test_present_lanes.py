import pytest
from playwright.sync_api import expect

from tests.support.replies import call, reply

NAME = "company_warehouse__look_up_the_stock_of_a_product"
PLACES = ["Hà Nội", "Hải Phòng", "Thành phố Hồ Chí Minh"]


@pytest.mark.parametrize("width", [1280, 390])
def test_lanes_of_one_long_name_show_what_differs(page, api, site, width):
    asks = [call(NAME, product="Green tea, 500 g, loose leaf", place=place) for place in PLACES]
    api.will(reply(*asks), reply("Done."))
    tab = site.tab().ask("Where is there tea?")
    tab.close()
    page.set_viewport_size({"width": width, "height": 720})
    page.goto(f"{site.url}/c/{tab.id}/present/")
    expect(page.locator(".difference")).to_have_text(PLACES)
    for each in page.locator(".difference").all():
        assert each.evaluate("(each) => each.scrollWidth <= each.clientWidth")
