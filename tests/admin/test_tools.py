import json

import pytest

from chatapp.models import CatalogTool
from tests.support.tab import soup

LIST = "/admin/chatapp/catalogtool/"


def test_try_it_can_be_run_again_with_an_optional_number_left_blank(server, boss):
    url = f"{LIST}{CatalogTool.objects.get(name='send_mail').pk}/try/"
    typed = {"input-to": '["a"]', "input-body": "Hi", "input-copies": ""}
    for _ in range(2):
        page = soup(boss.post(url, typed, follow=True).text)
        assert json.loads(page.select_one("#result").text) == {"to": ["a"], "body": "Hi", "copies": 1}
        assert {box["name"]: box.text.strip() for box in page.select("textarea")} == typed
    page = soup(boss.post(url, {**typed, "input-to": "[a"}).text)
    assert (page.select_one(".errorlist").text, page.textarea.text.strip()) == ("Enter a valid JSON.", "[a")


def test_one_action_sets_many_policies(server, boss):
    rows = CatalogTool.objects.filter(name__in=["echo", "pay", "web_search"]).order_by("name")

    def act(action):
        form = {"action": action, "index": 0, "_selected_action": [row.pk for row in rows]}
        return boss.post(LIST, form, follow=True).text, list(rows.values_list("policy", flat=True))

    assert act("set_allow")[1] == ["allow"] * 3
    page, policies = act("set_ask")
    assert policies == ["ask", "ask", "allow"]
    assert "wait to ask. (web_search)" in page
    assert act("set_default")[1] == [""] * 3
    assert CatalogTool.objects.exclude(policy="").count() == 0


@pytest.mark.parametrize("shown", ["", "allow"])
def test_a_stale_tools_list_saves_only_the_rows_that_were_changed(server, boss, shown):
    CatalogTool.objects.update(policy=shown)
    form = soup(boss.get(LIST).text).select_one("#changelist-form")
    data = {each["name"]: each.get("value", "") for each in form.select("input[type=hidden]")}
    data |= {each["name"]: shown for each in form.select("select[name$=policy]")}
    first, second = CatalogTool.objects.all()[:2]
    CatalogTool.objects.filter(pk=first.pk).update(policy="off")
    assert boss.post(LIST, {**data, "form-1-policy": "off", "_save": "Save"}).status_code == 302
    assert list(CatalogTool.objects.filter(policy="off")) == [first, second]
