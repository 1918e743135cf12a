"""The limits on failed logins. test_usernames.py has how a name is unlocked."""

import pytest
from django.contrib.auth.models import User
from django.core.cache import cache
from django.test import Client

from chatapp.standalone import failed_logins
from tests.support.servers import PASSWORD


@pytest.fixture(autouse=True)
def student(transactional_db):
    cache.clear()
    User.objects.create_user("student", password=PASSWORD)


def gets_in(name="student", address="192.0.2.1"):
    response = Client().post("/accounts/login/", {"login": name, "password": PASSWORD}, REMOTE_ADDR=address)
    return response.status_code == 302


def meanwhile(monkeypatch, work):
    """Does `work` while the next login's password is being checked."""

    def check_password(user, password):
        monkeypatch.undo()
        work()
        return user.check_password(password)

    monkeypatch.setattr(User, "check_password", check_password)


@pytest.mark.slow
def test_a_class_signs_in_from_one_address():
    assert all(gets_in() for _ in range(34))


def test_logins_that_are_still_under_way_do_not_count(monkeypatch):
    for number in range(9):
        gets_in(f"nobody{number}")
    others = []
    meanwhile(monkeypatch, lambda: others.append(gets_in()))
    assert (gets_in(), others) == (True, [True])


def test_ten_failures_block_their_address_even_for_a_guess_that_is_under_way(monkeypatch):
    meanwhile(monkeypatch, lambda: [gets_in(f"nobody{number}") for number in range(10)])
    assert (gets_in(), gets_in(), gets_in(address="192.0.2.2")) == (False, False, True)


def test_five_failures_lock_a_name_from_any_address_even_for_a_guess_that_is_under_way(monkeypatch):
    def guess():
        for number in range(5):
            form = {"login": "student", "password": "wrong"}
            Client().post("/accounts/login/", form, REMOTE_ADDR=f"192.0.2.{10 + number}")

    User.objects.create_user("teacher", password=PASSWORD)
    meanwhile(monkeypatch, guess)
    assert (gets_in(), gets_in(), gets_in("teacher")) == (False, False, True)


def test_an_ipv6_network_is_one_address_but_mapped_addresses_are_not():
    for number in range(10):
        failed_logins.from_address(f"2001:db8::{number}").record()
        failed_logins.from_address("::ffff:192.0.2.1").record()
    addresses = "2001:db8::ff", "2001:db8:0:1::1", "192.0.2.1", "::ffff:192.0.2.2"
    blocked = [failed_logins.from_address(each).are_too_many() for each in addresses]
    assert blocked == [True, False, True, False]
