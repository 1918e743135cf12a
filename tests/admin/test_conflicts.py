"""A form that was opened before somebody else's change."""

import threading

import pytest
from allauth.socialaccount.models import SocialAccount
from django.contrib import admin
from django.contrib.auth.models import Group, Permission, User
from django.db import connection, transaction
from django.utils import timezone

from chatapp.admin.conflicts import ConflictForm, EditableAdmin
from chatapp.models import Allowance, ApiToken, Assistant, CatalogTool, Trial
from tests.support.tab import soup


class Page:
    """An open form, which is posted as a browser would post it."""

    def __init__(self, client, url, selector="form[id$=form][method=post]:not(#logout-form)"):
        self.client, self.url, self.selector = client, url, selector
        self.read(client.get(url).text)

    def read(self, html):
        self.form, self.values = soup(html).select_one(self.selector), {}
        for field in self.form.select("input[name]:not([type=submit]), textarea, select"):
            if field.name == "select":
                value = [each["value"] for each in field.select("option[selected]")]
            elif field.name == "textarea":
                value = field.text.replace("\r\n", "\n").replace("\n", "\r\n")
            elif field.get("type") == "checkbox":
                value = ["on"] if field.has_attr("checked") else []
            else:
                value = field.get("value", "")
            self.values[field["name"]] = value

    def save(self, **typed):
        """Returns whether it was saved. If not, this is now the page that answered."""
        response = self.client.post(self.form.get("action", self.url), {**self.values, **typed, "_save": ""})
        if response.status_code == 302:
            return True
        self.read(response.text)
        return False

    @property
    def errors(self):
        return " ".join(each.text for each in self.form.select(".errorlist"))


def address(row):
    return f"/admin/{row._meta.app_label}/{row._meta.model_name}/{row.pk}/change/"


def stored(row):
    return type(row).objects.get(pk=row.pk)


def tool(name="lookup", **fields):
    return CatalogTool.objects.create(name=name, source="python", default_policy="allow", **fields)


def social_account():
    user = User.objects.create_user("lan")
    return SocialAccount.objects.create(user=user, provider="sso", uid="1", extra_data={"name": "Đức"})


def test_everything_that_can_be_changed_has_the_check(boss, rf):
    request = rf.get("/")
    request.user = boss.user
    ApiToken.issue(boss.user)
    editable = [each for each in admin.site._registry.values() if each.has_change_permission(request)]
    assert len(editable) >= 5
    for each in editable:
        assert isinstance(each, EditableAdmin), each
        for part in each, *each.get_inlines(request, boss.user):
            assert issubclass(part.form, ConflictForm), part


@pytest.mark.parametrize(
    ("make", "theirs", "mine"),
    [
        (lambda: Assistant.objects.create(name="A", system="One\nTwo"), {"shows_details": False}, "starters"),
        (lambda: Assistant.objects.create(name="A", system="\nOne\r\nTwo "), {"system": "New"}, "starters"),
        (lambda: User.objects.create_user("lan"), {"is_active": False}, "first_name"),
        (social_account, {"extra_data": {"name": "Lan"}}, "uid"),
    ],
)
def test_the_second_save_keeps_both_changes(boss, make, theirs, mine):
    row = make()
    page = Page(boss, address(row))
    type(row).objects.filter(pk=row.pk).update(**theirs)
    assert not page.save(**{mine: "Typed"})
    assert (page.errors.count("Conflict"), page.errors.count("now shows their value")) == (1, 1)
    assert getattr(stored(row), mine) != "Typed"
    assert page.save()
    assert type(row).objects.filter(pk=row.pk).values(mine, *theirs).get() == {mine: "Typed", **theirs}


def test_a_page_without_fingerprints_is_refused_once_and_keeps_what_was_typed(boss, owner):
    page = Page(boss, address(owner.user))
    page.values = {name: value for name, value in page.values.items() if not name.endswith("-seen")}
    User.objects.filter(pk=owner.user.pk).update(is_active=False)
    assert not page.save(first_name="Lan")
    assert "after you opened the page: “First name”, “Active”." in page.errors
    assert not stored(owner.user).is_active
    assert page.save(is_active=[])
    assert (stored(owner.user).first_name, stored(owner.user).is_active) == ("Lan", False)


def test_where_both_changed_a_field_theirs_is_quoted_and_mine_is_kept(boss):
    assistant = Assistant.objects.create(name="A", system="Old")
    page = Page(boss, address(assistant))
    Assistant.objects.update(system="100% <b>theirs</b>")
    assert not page.save(system="Mine")
    assert "Theirs is: 100% <b>theirs</b>" in page.errors
    Assistant.objects.update(system="Theirs again")
    assert (page.save(), page.save(), stored(assistant).system) == (False, True, "Mine")


@pytest.mark.parametrize("language", ["en", "vi"])
def test_a_sign_in_or_the_same_change_is_no_conflict(boss, owner, language):
    boss.cookies["django_language"], boss.cookies["tooltrail_time_zone"] = language, "Asia/Saigon"
    Allowance.objects.create(user=owner.user, dollars="2.5", tokens=1_000_000)
    page = Page(boss, address(owner.user))
    User.objects.update(last_login=timezone.now(), first_name="Lan")
    assert page.save(first_name="Lan")
    assert page.save(first_name="Lan")


def test_a_tools_groups_and_a_groups_permissions_are_not_undone(boss):
    row, group = tool(), Group.objects.create(name="Finance")
    group.permissions.set(Permission.objects.all()[:2])
    pages = {Page(boss, address(row)): {"policy": "ask"}, Page(boss, address(group)): {"name": "Money"}}
    assert Page(boss, address(row)).save(groups=[group.pk])
    group.permissions.clear()
    for page, typed in pages.items():
        assert (page.save(**typed), page.save()) == (False, True)
    assert (stored(row).policy, stored(row).for_everyone, row.groups.get().name) == ("ask", False, "Money")
    assert not group.permissions.exists()


@pytest.mark.parametrize("typed", [{}, {"tooltrail_allowance-0-tokens": "7"}])
@pytest.mark.parametrize(("before", "after"), [(1, 2), (None, 2), (1, None)])
def test_an_inline_that_was_changed_added_or_deleted(boss, owner, before, after, typed):
    def set_limit(dollars):
        Allowance.objects.all().delete()
        if dollars:
            Allowance.objects.create(pk=1, user=owner.user, dollars=dollars)

    set_limit(before)
    page = Page(boss, address(owner.user))
    set_limit(after)
    assert (page.save(**typed), "Conflict" in page.errors, page.save()) == (False, True, True)
    limit = Allowance.objects.first() or Allowance()
    assert (limit.dollars, limit.tokens) == (after, 7 if typed else None)


def test_an_inline_that_was_changed_is_not_deleted_unseen(boss, owner):
    Allowance.objects.create(user=owner.user, dollars=9)
    page = Page(boss, address(owner.user))
    Allowance.objects.update(dollars=0)
    assert (page.save(**{"tooltrail_allowance-0-DELETE": "on"}), Allowance.objects.count()) == (False, 1)
    assert (page.save(), Allowance.objects.count()) == (True, 0)


def test_tokens_may_come_and_go_and_only_the_ticked_one_is_revoked(boss, owner):
    without = Page(boss, address(owner.user))
    for name in "kept", "ticked", "revoked":
        ApiToken.issue(owner.user, name)
    page = Page(boss, address(owner.user))
    ApiToken.objects.filter(name="revoked").delete()
    ApiToken.issue(owner.user, "later")
    assert (without.save(), page.save(**{"tooltrail_api_tokens-1-DELETE": "on"})) == (True, True)
    assert [each.name for each in ApiToken.objects.all()] == ["later", "kept"]


def test_a_list_shows_a_conflict_beside_its_own_row_though_rows_were_added(boss):
    rows = [tool("b"), tool("c")]
    page = Page(boss, "/admin/chatapp/catalogtool/")
    CatalogTool.objects.update(policy="off")
    tool("a")
    assert not page.save(**{"form-0-policy": "allow"})
    assert (page.errors.count("Conflict"), "Theirs is: off" in page.errors) == (1, True)
    assert [each.text for each in page.form.select(".field-name")] == ["b", "c"]
    assert (page.save(), [stored(each).policy for each in rows]) == (True, ["allow", "off"])


def trial_of(assistant):
    saved = {**Assistant.objects.values().get(), "tools": []}
    draft = {name: value for name, value in saved.items() if name != "id"} | {"system": "Tried"}
    return Trial.objects.create(assistant=assistant, saved=saved, draft=draft)


@pytest.mark.parametrize("way", ["trial's page", "its values", "earlier prompt"])
def test_values_from_elsewhere_undo_no_later_change(boss, way):
    assistant = Assistant.objects.create(name="A", system="Old")
    trial = trial_of(assistant)
    if way == "trial's page":
        page = Page(boss, address(trial), "#content form[action], #assistant_form")
    elif way == "its values":
        Assistant.objects.update(shows_details=False)
        page = Page(boss, f"{address(assistant)}?trial={trial.pk}")
    else:
        earlier = assistant.earlier_prompts.create(system="Tried")
        page = Page(boss, f"{address(assistant)}?earlier={earlier.pk}")
    Assistant.objects.update(shows_details=False)
    page.url = address(assistant)
    assert (page.save(), page.errors.count("their value"), page.save()) == (False, 1, True)
    assert (stored(assistant).system, stored(assistant).shows_details) == ("Tried", False)


@pytest.mark.parametrize("source", ["trial", "earlier"])
def test_saving_values_from_elsewhere_leads_to_what_was_saved_and_keeps_the_lists_filters(boss, source):
    assistant = Assistant.objects.create(name="A", system="Old")
    sources = {
        "trial": trial_of(assistant),
        "earlier": assistant.earlier_prompts.create(system="Tried"),
    }
    filtered = f"{address(assistant)}?_changelist_filters=o%3D1"
    page = Page(boss, f"{filtered}&{source}={sources[source].pk}")
    assert boss.post(page.url, {**page.values, "system": "Edited", "_continue": ""})["Location"] == filtered
    assert Page(boss, filtered).values["system"].strip() == "Edited"


def test_an_add_form_that_starts_from_its_address_has_no_conflict(boss):
    assert Page(boss, "/admin/auth/group/add/?name=Finance").save(name="Money")


@pytest.mark.slow
def test_of_two_saves_at_once_the_second_sees_the_first(boss, owner):
    page, outcomes = Page(boss, address(owner.user)), []

    def save():
        outcomes.append(page.save(first_name="Lan"))
        connection.close()

    with transaction.atomic():
        User.objects.filter(pk=owner.user.pk).update(is_active=False)
        second = threading.Thread(target=save)
        second.start()
        second.join(0.5)
    second.join()
    assert (outcomes, stored(owner.user).is_active) == ([False], False)


def test_all_tools_cannot_be_ticked_beside_chosen_ones(boss):
    assistant = Assistant.objects.create(name="A")
    assert Page(boss, address(assistant)).save(tools=[tool().pk])
    page = Page(boss, address(assistant))
    assert (page.save(has_all_tools="on"), "Remove the chosen tools" in page.errors) == (False, True)
    assert (page.save(tools=[]), stored(assistant).has_all_tools) == (True, True)
