"""One name in any case and encoding, and its lock after failed logins."""

import getpass
import unicodedata

import pytest
from django.contrib.auth import get_user
from django.contrib.auth.models import User
from django.core.cache import cache
from django.core.management import call_command
from django.test import Client

from chatapp.models import Invitation
from tests.support.admin import post_form
from tests.support.servers import PASSWORD
from tests.support.tab import soup

SPELLINGS = ["Đức", "đức", "ĐỨC", unicodedata.normalize("NFD", "Đức"), unicodedata.normalize("NFD", "đức")]
NEW = "a newer long password"


@pytest.fixture(autouse=True)
def duc(transactional_db):
    cache.clear()
    return User.objects.create_user("Đức", password=PASSWORD)


def log_in(name, password=PASSWORD):
    """The user who is then signed in, or else the page's error."""
    client = Client()
    response = client.post("/accounts/login/", {"login": name, "password": password})
    return (
        get_user(client)
        if response.status_code == 302
        else soup(response.text).select_one("[role=alert]").text
    )


def lock_out():
    for name in SPELLINGS:
        assert "not correct" in log_in(name, "wrong")
    assert "Too many" in log_in("Đức")


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_name_signs_in_however_it_is_typed(duc, name):
    assert log_in(name) == duc


def test_a_name_without_its_accents_is_another_name():
    assert "not correct" in log_in("Duc")


def test_a_name_that_is_an_address_signs_in():
    user = User.objects.create_user("Kim@ours.example", password=PASSWORD)
    assert log_in("kim@ours.example") == user


@pytest.mark.parametrize("names", [("Ánh", "ánh"), ("Kim", "kim")])
def test_stored_names_that_differ_only_in_case_each_keep_their_account(names):
    upper, lower = (User.objects.create_user(name, password=name * 5) for name in names)
    assert [log_in(name, name * 5) for name in names] == [upper, lower]
    assert "not correct" in log_in(upper.username, lower.username * 5)


@pytest.mark.parametrize("name", SPELLINGS)
def test_no_form_gives_the_name_to_a_second_account(client, boss, name):
    form = {"username": name, "password1": PASSWORD, "password2": PASSWORD}
    assert "already exists" in client.post(Invitation.objects.create().get_absolute_url(), form).text
    for page in "add", f"{boss.user.pk}/change":
        assert "already exists" in boss.post(f"/admin/auth/user/{page}/", form).text
    assert sorted(User.objects.values_list("username", flat=True)) == ["boss", "Đức"]


def test_an_admin_may_change_the_case_of_a_name(boss, duc):
    page = f"/admin/auth/user/{duc.pk}/change/"
    inline = {field["name"]: field["value"] for field in soup(boss.get(page).text).select("[name$=_FORMS]")}
    joined = {"date_joined_0": "2026-01-01", "date_joined_1": "10:00"}
    post_form(boss, page, {"username": "đức", **joined, **inline})
    assert User.objects.get(pk=duc.pk).username == "đức"


def test_a_reset_link_unlocks_the_name_once_it_is_used(client, boss, duc):
    lock_out()
    action = {"action": "make_reset_link", "_selected_action": duc.pk}
    link = soup(boss.post("/admin/auth/user/", action, follow=True).text).select_one(".secret-link").text
    form = client.get(link).url
    assert "Too many" in log_in("Đức")
    client.post(form, {"new_password1": NEW, "new_password2": NEW})
    assert log_in("đức", NEW) == duc
    assert "You are signed in as Đức." in client.get(link).text


def test_a_password_set_in_the_admin_unlocks_the_name(boss, duc):
    lock_out()
    boss.post(f"/admin/auth/user/{duc.pk}/password/", {"password1": NEW, "password2": NEW})
    assert log_in("Đức", NEW) == duc


def test_changepassword_unlocks_the_name_and_another_change_does_not(duc, monkeypatch):
    lock_out()
    duc.first_name = "Đức"
    duc.save()
    assert "Too many" in log_in("Đức")
    monkeypatch.setattr(getpass, "getpass", lambda prompt: NEW)
    call_command("changepassword", "Đức")
    assert log_in("Đức", NEW) == duc


def test_a_deactivated_account_is_told_so_in_any_case(client):
    User.objects.update(is_active=False)
    assert (
        "deactivated"
        in client.post("/accounts/login/", {"login": "đức", "password": PASSWORD}, follow=True).text
    )
    assert client.get("/").status_code == 302
