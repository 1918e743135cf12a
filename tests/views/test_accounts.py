import pytest
from django.contrib.auth.models import User
from django.core.cache import cache
from django.test import Client
from django.utils import timezone

from chatapp.models import Invitation
from chatapp.standalone.accounts import setup_path
from tests.support.replies import call, reply
from tests.support.servers import PASSWORD

FORM = {"username": "first", "password1": PASSWORD, "password2": PASSWORD}


@pytest.fixture(autouse=True)
def no_earlier_attempts(transactional_db):
    cache.clear()


def test_the_setup_link_makes_one_admin_and_lands_in_a_chat(client):
    link = setup_path()
    assert client.post("/setup/guess/", FORM).status_code == 404
    assert "too short" in client.post(link, {**FORM, "password1": "abc", "password2": "abc"}).text
    assert 'name="message"' in client.post(link, FORM, follow=True).text
    assert User.objects.get().is_superuser
    assert setup_path() is None
    User.objects.all().delete()
    assert client.post(link, FORM).status_code == 404


def test_a_setup_link_that_is_cut_short_or_used_says_so(client):
    link = setup_path()
    assert "Copy the whole link" in client.get(link[:-5] + "/").text
    client.post(link, FORM)
    assert "already set up" in client.post(link, {**FORM, "username": "second"}).text
    assert User.objects.get().username == "first"


def test_a_used_invitation_says_so_and_does_not_name_its_user(client):
    link = Invitation.objects.create().get_absolute_url()
    client.post(link, {**FORM, "username": "Đức"})
    assert "You are signed in as Đức." in client.get(link).text
    client.logout()
    page = client.post(link, FORM).text
    assert "This invitation has been used" in page
    assert "Đức" not in page
    assert User.objects.count() == 1


def test_one_link_lets_a_whole_class_in(boss):
    form = {"places": 3, "expires_at_0": "2999-01-01", "expires_at_1": "00:00"}
    add = "/admin/chatapp/invitation/add/"
    assert "is for one person" in boss.post(add, {**form, "email": "a@example.com"}).text
    assert "It works for 3 people" in boss.post(add, form, follow=True).text
    link = Invitation.objects.get().get_absolute_url()
    answers = [Client().post(link, {**FORM, "username": name}).status_code for name in "aabcd"]
    assert answers == [302, 200, 302, 302, 404]
    assert Invitation.objects.get().used_by == "a, b, c"


def test_an_expired_or_withdrawn_invitation_says_which(client):
    link = Invitation.objects.create(expires_at=timezone.now()).get_absolute_url()
    assert "has expired" in client.post(link, FORM).text
    Invitation.objects.all().delete()
    assert "was withdrawn" in client.post(link, FORM).text
    assert not User.objects.exists()


def test_sign_up_is_closed(client):
    client.post("/accounts/signup/", FORM)
    assert not User.objects.exists()


def test_the_admin_signs_in_through_the_same_rate_limit(client, boss):
    response = client.post("/admin/login/", {"username": "boss", "password": PASSWORD})
    assert response.url.startswith("/accounts/login/")
    for _ in range(5):
        client.post("/accounts/login/", {"login": "boss", "password": "wrong"})
    assert "Too many" in client.post("/accounts/login/", {"login": "boss", "password": PASSWORD}).text
    assert client.get("/").status_code == 302


def test_pages_have_a_strict_csp(owner):
    policy = owner.get("/").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy


def test_a_conversation_and_its_values_are_the_owners_alone(api, tab, client, sign_in):
    api.will(reply(call("repeat", text="<b>", times=5000)))
    urls = [f"/c/{tab.id}/", tab.ask().page.select_one("[data-whole]")["data-whole"]]
    other = sign_in("other", is_staff=True)
    assert [client.get(url).status_code for url in urls] == [302, 302]
    assert [other.get(url).status_code for url in urls] == [404, 404]
    assert str(tab.id) not in other.get("/").text
