"""Admin forms with Back, a reload and a second tab."""

import pytest
from playwright.sync_api import expect

from tests.browser.helpers import button, second_tab, violations_light_or_dark


def save(page):
    with page.expect_navigation():
        page.locator("[name=_continue], #changelist-form [name=_save]").click()


def is_saved(page):
    expect(page.locator(".messagelist .success")).to_contain_text("successfully")


def has_conflict(page):
    expect(page.locator(".errorlist.nonfield")).to_contain_text("Conflict")


def leave(page, site):
    page.goto(f"{site.url}/admin/auth/group/")


def choose(page, field, name):
    page.locator(f"#id_{field}_from").select_option(label=name)
    page.locator(f"#id_{field}_add").click()


@pytest.fixture
def assistant(page, site, request):
    """Its form. It is offered to nobody, since other tests share the site."""
    page.goto(f"{site.url}/admin/chatapp/assistant/add/")
    page.fill("[name=name]", request.node.name)
    page.fill("[name=system]", "Be brief.\nAlways.")
    page.uncheck("[name=is_active]")
    save(page)
    return page


def test_a_stale_form_shows_the_conflict_and_keeps_what_was_typed(assistant):
    page, other = assistant, second_tab(assistant)
    other.uncheck("[name=shows_details]")
    save(other)
    page.fill("[name=system]", "Mine.\nAll of it.")
    save(page)
    for _ in range(2):
        has_conflict(page)
        expect(page.locator("[name=system]")).to_have_value("Mine.\nAll of it.")
        expect(page.locator("[name=shows_details]")).not_to_be_checked()
        page.reload()
    assert violations_light_or_dark(page) == []
    other.reload()
    expect(other.locator("[name=system]")).to_have_value("Be brief.\nAlways.")
    save(page)
    is_saved(page)
    other.reload()
    expect(other.locator("[name=system]")).to_have_value("Mine.\nAll of it.")
    expect(other.locator("[name=shows_details]")).not_to_be_checked()


@pytest.mark.parametrize("was_saved", [False, True])
def test_what_back_restores_does_not_replace_a_later_change(assistant, site, was_saved):
    page = assistant
    page.fill("[name=system]", "Mine.")
    if was_saved:
        with page.expect_navigation():
            button(page, "Save").click()
        other = page.context.new_page()
        other.goto(page.evaluate("document.referrer"))
    else:
        other = second_tab(page)
        leave(page, site)
    other.fill("[name=system]", "Theirs.")
    other.uncheck("[name=shows_details]")
    save(other)
    page.go_back()
    expect(page.locator("[name=system]")).to_have_value("Mine.")
    save(page)
    has_conflict(page)
    expect(page.locator(".field-system")).to_contain_text("Theirs is: Theirs.")
    expect(page.locator("[name=system]")).to_have_value("Mine.")
    expect(page.locator("[name=shows_details]")).not_to_be_checked()


def test_a_reloaded_form_is_up_to_date_and_a_long_paste_is_refused_whole(assistant):
    page, other = assistant, second_tab(assistant)
    other.fill("[name=system]", "Theirs.")
    save(other)
    page.reload()
    page.fill("[name=system]", "Theirs, and mine.")
    save(page)
    is_saved(page)
    page.fill("[name=name]", "")
    page.keyboard.insert_text("n" * 120)
    save(page)
    expect(page.locator(".field-name")).to_contain_text("at most 100 characters (it has 120)")


def test_a_stale_form_does_not_bring_a_deactivated_user_back(page, site):
    page.goto(f"{site.url}/admin/auth/user/add/")
    page.fill("[name=username]", "leaver")
    page.check("[name=usable_password][value=false]")
    save(page)
    other = second_tab(page)
    other.uncheck("[name=is_active]")
    other.fill("[name=tooltrail_allowance-0-dollars]", "0")
    save(other)
    page.fill("[name=first_name]", "Lan")
    save(page)
    expect(page.locator(".errorlist.nonfield")).to_have_count(2)
    save(page)
    is_saved(page)
    expect(page.locator("[name=first_name]")).to_have_value("Lan")
    expect(page.locator("[name=is_active]")).not_to_be_checked()
    expect(page.locator("[name=tooltrail_allowance-0-dollars]")).to_have_value("0.00")


def test_a_list_that_back_restores_shows_the_conflict(page, site):
    page.goto(f"{site.url}/admin/chatapp/catalogtool/?q=get_weather")
    other = second_tab(page)
    page.locator("[name=form-0-policy]").focus()
    page.keyboard.type("allow")
    leave(page, site)
    other.select_option("[name=form-0-policy]", "off")
    save(other)
    page.go_back()
    expect(page.locator("[name=form-0-policy]")).to_have_value("allow")
    save(page)
    has_conflict(page)
    page.select_option("[name=form-0-policy]", "")
    save(page)
    is_saved(page)


def test_for_everyone_beside_a_group_is_refused_and_without_it_saved(page, site):
    page.goto(f"{site.url}/admin/auth/group/add/")
    page.fill("[name=name]", "Forecasters")
    save(page)
    page.goto(f"{site.url}/admin/chatapp/catalogtool/?q=get_weather")
    page.get_by_role("link", name="get_weather").click()
    everyone, stale = page.locator("[name=for_everyone]"), second_tab(page)
    choose(page, "groups", "Forecasters")
    save(page)
    expect(everyone).not_to_be_checked()
    save(stale)
    has_conflict(stale)
    expect(stale.locator("#id_groups_to option")).to_have_text(["Forecasters"])

    everyone.check()
    leave(page, site)
    page.go_back()
    expect(everyone).to_be_checked()
    save(page)
    for _ in range(2):
        expect(page.locator(".field-for_everyone")).to_contain_text("Remove the chosen groups too")
        expect(everyone).to_be_checked()
        page.reload()
    page.locator("#id_groups_remove_all").click()
    save(page)
    is_saved(page)
    stale.goto(page.url)
    expect(stale.locator("[name=for_everyone]")).to_be_checked()
    expect(stale.locator("#id_groups_to option")).to_have_count(0)
