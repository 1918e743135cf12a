"""What a reset and a deactivation end."""

from unittest import mock

import pytest
from allauth.socialaccount.models import SocialAccount
from django.contrib.auth.models import User
from django.core.management import call_command
from django.test import Client

from chatapp.models import ApiToken
from tests.support.servers import PASSWORD
from tests.support.tab import soup

NEW = "a newer long password"


def works(client, token):
    return client.get("/account/").status_code == 200, ApiToken.find(token) is not None


def reset_link(boss, user):
    action = {"action": "make_reset_link", "_selected_action": user.pk}
    return soup(boss.post("/admin/auth/user/", action, follow=True).text).select_one(".secret-link").text


def reset_by_link(boss, user):
    browser = Client()
    browser.post(browser.get(reset_link(boss, user)).url, {"new_password1": NEW, "new_password2": NEW})
    assert browser.get("/account/").status_code == 200


def reset_in_the_admin(boss, user):
    boss.post(f"/admin/auth/user/{user.pk}/password/", {"password1": NEW, "password2": NEW})


def reset_by_command(boss, user):
    with mock.patch("getpass.getpass", return_value=NEW):
        call_command("changepassword", user.username)


def turn_the_password_off(boss, user):
    boss.post(f"/admin/auth/user/{user.pk}/password/", {"usable_password": "false", "unset-password": "1"})
    assert not User.objects.get(pk=user.pk).has_usable_password()


def set_active(user, is_active):
    user.is_active = is_active
    user.save()


def deactivate_for_a_while(boss, user):
    set_active(user, False)
    User.objects.update(is_active=True)


def reactivate_after_an_update(boss, user):
    User.objects.filter(pk=user.pk).update(is_active=False)
    set_active(user, True)


RESETS = reset_by_link, reset_in_the_admin, reset_by_command
OTHER_ENDS = turn_the_password_off, deactivate_for_a_while, reactivate_after_an_update


@pytest.mark.parametrize("end", RESETS + OTHER_ENDS)
def test_it_ends_that_users_sessions_and_tokens_for_good(owner, boss, end):
    stolen, other = ApiToken.issue(owner.user), ApiToken.issue(boss.user)
    assert works(owner, stolen) == (True, True)
    end(boss, owner.user)
    assert works(owner, stolen) == (False, False)
    assert works(boss, other) == (True, True)


@pytest.mark.parametrize("end", RESETS + OTHER_ENDS)
def test_only_a_reset_disconnects_that_users_single_sign_on(owner, boss, end):
    for each in owner, boss:
        SocialAccount.objects.create(user=each.user, provider="sso", uid=each.user.username)
    end(boss, owner.user)
    left = set(SocialAccount.objects.values_list("uid", flat=True))
    assert left == ({"boss"} if end in RESETS else {"boss", "owner"})


def test_the_links_page_warns_those_who_use_single_sign_on(owner, boss):
    SocialAccount.objects.create(user=owner.user, provider="sso", uid="1")
    pages = [Client().get(reset_link(boss, each.user), follow=True).text for each in (owner, boss)]
    assert ["disconnects single sign-on" in page for page in pages] == [True, False]


def test_changing_ones_own_password_or_name_ends_no_token(owner):
    token = ApiToken.issue(owner.user)
    owner.user.first_name = "Lan"
    owner.user.save()
    form = {"oldpassword": PASSWORD, "password1": NEW, "password2": NEW}
    assert owner.post("/accounts/password/change/", form).status_code == 302
    assert works(owner, token) == (True, True)
