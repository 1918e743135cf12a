"""What a reset and a deactivation end."""

import pytest
from django.contrib.auth.models import User
from django.test import Client

from chatapp.models import ApiToken
from tests.support.servers import PASSWORD
from tests.support.tab import soup

NEW = "a newer long password"


def works(client, token):
    return client.get("/account/").status_code == 200, ApiToken.find(token) is not None


def reset_by_link(boss, user):
    action = {"action": "make_reset_link", "_selected_action": user.pk}
    link = soup(boss.post("/admin/auth/user/", action, follow=True).text).select_one(".secret-link").text
    browser = Client()
    browser.post(browser.get(link).url, {"new_password1": NEW, "new_password2": NEW})
    assert browser.get("/account/").status_code == 200


def reset_in_the_admin(boss, user):
    boss.post(f"/admin/auth/user/{user.pk}/password/", {"password1": NEW, "password2": NEW})


def set_active(user, is_active):
    user.is_active = is_active
    user.save()


def deactivate_for_a_while(boss, user):
    set_active(user, False)
    User.objects.update(is_active=True)


def reactivate_after_an_update(boss, user):
    User.objects.filter(pk=user.pk).update(is_active=False)
    set_active(user, True)


@pytest.mark.parametrize(
    "end", [reset_by_link, reset_in_the_admin, deactivate_for_a_while, reactivate_after_an_update]
)
def test_it_ends_that_users_sessions_and_tokens_for_good(owner, boss, end):
    stolen, other = ApiToken.issue(owner.user), ApiToken.issue(boss.user)
    assert works(owner, stolen) == (True, True)
    end(boss, owner.user)
    assert works(owner, stolen) == (False, False)
    assert works(boss, other) == (True, True)


def test_changing_ones_own_password_or_name_ends_no_token(owner):
    token = ApiToken.issue(owner.user)
    owner.user.first_name = "Lan"
    owner.user.save()
    form = {"oldpassword": PASSWORD, "password1": NEW, "password2": NEW}
    assert owner.post("/accounts/password/change/", form).status_code == 302
    assert works(owner, token) == (True, True)
