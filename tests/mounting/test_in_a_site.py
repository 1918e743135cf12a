"""The help desk, whose users have email logins and UUID keys, under real servers."""

import json
import signal
import uuid
from concurrent.futures import ThreadPoolExecutor

import httpx2
import psutil
import pytest
from websockets.exceptions import InvalidStatus

from tests.support import fetch, services
from tests.support.authors import write
from tests.support.replies import Gate, call, reply, text
from tests.support.servers import PASSWORD, missing
from tests.support.sites import submit, ticket_on
from tests.support.tab import Tab, eventually, soup

# What real sites turn on.
DEMANDING = """
DATABASES["default"]["ATOMIC_REQUESTS"] = True
if "postgresql" in DATABASES["default"]["ENGINE"]:
    DATABASES["default"]["OPTIONS"] = {"pool": True}  # Four connections.
SESSION_ENGINE = "django.contrib.sessions.backends.signed_cookies"
MIDDLEWARE = [
    "django.middleware.cache.UpdateCacheMiddleware",
    *MIDDLEWARE,
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "site_settings.sync_only",
    "django.middleware.cache.FetchFromCacheMiddleware",
]
USE_THOUSAND_SEPARATOR = True

def sync_only(get_response):
    return lambda request: get_response(request)
"""
KEPT = ("content-security-policy", "x-frame-options", "cache-control", "vary")
REVOKE = "User.objects.get(email='support@example.com').groups.clear()"


def token_of(desk, name="support"):
    return {
        "Authorization": f"Bearer {desk.manage('tooltrail', 'token', f'{name}@example.com').stdout.strip()}"
    }


def ask_by_api(desk, token, **options):
    address = f"{desk.chat}/api/conversations/{uuid.uuid4()}/messages"
    return fetch.post(
        address, json={"id": str(uuid.uuid4()), "text": "Hi"}, headers=token, timeout=60, **options
    )


@pytest.mark.parametrize("settings_", ["", DEMANDING], ids=["plain", "demanding"])
def test_staff_work_on_a_ticket_and_an_admin_reads_the_logs(desk, api, settings_):
    support = desk.set(settings_).start().sign_in()
    api.will(
        reply(
            call("read_ticket", "read"), call("look_up_order", "order", order=1042), call("list_open_tickets")
        ),
        reply(call("refund", "refund", order=1042, amount=90), call("close_ticket", resolution="Refunded")),
    )
    tab = (
        desk.tab(support).send("Refund the pump", panel=ticket_on(support, "/tickets/311/")).until("waiting")
    )
    tab.click("Approve").until("idle")
    assert json.loads(api.results["read"]["content"])["subject"] == "Pump arrived broken"
    stored = "ticket = Ticket.objects.get(pk=311); print(ticket.resolution, ticket.order.refunded)"
    assert desk.shell(stored) == "Refunded (support@example.com) 90.00"

    admin = desk.sign_in("admin")
    pages = [link["href"] for link in soup(admin.get("/admin/").text).select(".app-chatapp th a")]
    assert len(pages) == 13
    pages += [f"/admin/chatapp/conversation/{tab.id}/change/", "/admin/chatapp/conversation/?q=SUPPORT@"]
    pages += ["/admin/chatapp/toolcall/csv/", "/admin/chatapp/rating/?q=support"]
    pages += [
        each["href"] for each in soup(admin.get("/admin/chatapp/overview/").text).select("td a[href^='/']")
    ]
    assert {admin.get(page).status_code for page in pages} == {200}
    assert "support@example.com" in admin.get("/admin/chatapp/toolcall/csv/").text
    own = [each["href"] for each in soup(support.get(f"/claude/c/{tab.id}/").text).select("a[href^='/']")]
    assert {support.get(page).status_code for page in own} == {200}
    assert {page.split("/")[1] for page in own} == {"claude", "admin", ""}  # The last leads back to the site.
    assert {page.split("/")[1] for page in (each["href"] for each in tab.page.select("a[href^='/']"))} == {
        "claude"
    }

    token = token_of(desk)
    assert ask_by_api(desk, token).json()["text"] == "OK."
    assert fetch.get(f"{desk.chat}/api/conversations", headers=token).status_code == 200
    assert fetch.get(f"{desk.chat}/api/conversations").status_code == 401  # Not from the site's cache.
    assert "Traceback" not in desk.log.read_text()


def test_nobody_chats_without_the_permission(desk, api):
    customer, support = desk.start().sign_in("customer"), desk.sign_in()
    assert fetch.get(f"{desk.chat}/").headers["Location"] == "/login/?next=/claude/"
    assert "tooltrail" not in customer.get("/tickets/311/").text
    for page in "", "account/", "import/":
        assert customer.get(f"/claude/{page}").status_code == 403
    assert "Go to the chat" not in customer.get("/claude/").text
    with pytest.raises(InvalidStatus, match="403"):
        desk.tab(customer)
    assert "chatapp.use_chat" in desk.manage("tooltrail", "token", "customer@example.com").stderr
    assert "chatapp.use_chat" in desk.manage("tooltrail", "send", "customer@example.com", "Hi").stderr

    tab, token = desk.tab(support).ask(), token_of(desk)
    link = soup(submit(support, f"/claude/c/{tab.id}/share/").text).pre.text
    assert [each.get(link).status_code for each in (desk.sign_in("trainee"), customer)] == [200, 404]
    desk.shell(REVOKE)
    eventually(lambda: tab.socket.close_code == 4401)
    assert ask_by_api(desk, token).status_code == 401


def test_the_sites_own_pages_and_admin_are_as_before(desk, api):
    def seen():
        admin = desk.sign_in("admin")
        pages = [admin.get(page) for page in ("/admin/desk/order/", "/admin/auth/group/add/", "/nothing/")]
        headers = [{name: value for name, value in page.headers.items() if name in KEPT} for page in pages]
        return (
            headers,
            [str(soup(page.text).head) for page in pages],
            soup(pages[0].text).select("#site-name"),
        )

    api.will(reply(call("pay")))
    desk.set("DEBUG = False; ALLOWED_HOSTS = ['127.0.0.1']").start().tab(desk.sign_in()).send().until(
        "waiting"
    )
    with_it = seen()
    admin = desk.sign_in("admin")
    user = desk.shell("print(Conversation.objects.get().owner_id)")
    assert "was deleted successfully" in submit(admin, f"/admin/desk/user/{user}/delete/", post="yes").text
    assert desk.shell("print(Conversation.with_hidden.count())") == "0"

    desk.kill()
    bare = "from django.contrib import admin\nfrom django.contrib.auth.views import LoginView\n"
    bare += "from django.urls import path\nurlpatterns = [path('admin/', admin.site.urls), "
    bare += "path('login/', LoginView.as_view(template_name='admin/login.html', next_page='/admin/'))]"
    write(desk.folder, {"bare.py": bare})
    desk.set("INSTALLED_APPS.remove('chatapp'); ROOT_URLCONF = 'bare'").start("wsgi")
    assert seen() == with_it


def test_many_turns_and_tools_write_at_once_on_the_default_database_settings(desk, api):
    desk.set("TOOLTRAIL_MAX_RUNS = 20").start()
    token = token_of(desk)
    desk.shell("from chatapp.models import CatalogTool; CatalogTool.objects.update(policy='allow')")

    def answer(body):
        if len(body["messages"]) > 1:
            return reply("Done.")
        return reply(*(call("refund", order=1042, amount=1) for _ in range(2)))

    api.default = answer
    with ThreadPoolExecutor(12) as threads:
        answers = list(threads.map(lambda _: ask_by_api(desk, token).json(), range(12)))
    assert [each["state"] for each in answers] == ["done"] * 12
    assert desk.shell("print(Order.objects.get(pk=1042).refunded)") == "24.00"
    assert "locked" not in desk.log.read_text()


@pytest.mark.parametrize(("options", "milliseconds"), [({}, "20000"), ({"timeout": 3}, "3000")])
def test_a_tool_waits_for_sqlites_lock_as_long_as_the_site_says_or_else_20_s(desk, options, milliseconds):
    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:", "OPTIONS": options}
    set_up = "from chatapp.toolbox.tool_process import set_up; set_up(); from django.db import connection"
    ask = "print(*connection.cursor().execute('PRAGMA busy_timeout').fetchone())"
    done = desk.set(f"DATABASES['default'] = {database}").python("-c", f"{set_up}; {ask}")
    assert done.stdout.strip() == milliseconds, done.stderr


LANGUAGES = """
from django.conf.urls.i18n import i18n_patterns
from django.urls import include, path
from helpdesk.urls import urlpatterns as own

urlpatterns = [*own[:-1], *i18n_patterns(path("a/b/", include("chatapp.urls")))]
"""


def test_the_sites_languages_and_time_zone(desk, api):
    write(desk.folder, {"translated.py": LANGUAGES})
    desk.set("ROOT_URLCONF = 'translated'; MIDDLEWARE.insert(2, 'django.middleware.locale.LocaleMiddleware')")
    support = desk.set("TIME_ZONE = 'Asia/Kathmandu'").start().sign_in()
    page = soup(support.get("/vi/a/b/").text)
    assert page.select_one("#chat")["data-query"] == "language=vi"
    api.will(reply(call("get_current_datetime", "now", date_format="%z"), call("echo", value=1)))
    tab = Tab(f"{desk.url}/vi/a/b", support.cookies["sessionid"], query="&language=vi").ask()
    assert api.results["now"]["content"] == "+0545"
    assert "song song" in tab.text
    assert {each["href"][:8] for each in tab.page.select("a[href^='/']")} == {"/vi/a/b/"}
    assert "New chat" in support.get("/de/a/b/").text


def test_cron_sends_and_a_large_import_finds_the_sites_settings(desk, api):
    support = desk.start().sign_in()
    address = desk.manage("tooltrail", "send", "support@example.com", "Weekly report").stdout.strip()
    eventually(lambda: "OK." in support.get(address).text)
    messages = [{"role": "user", "content": "word " * 400_000}]
    support.get("/claude/import/")
    form = {"csrfmiddlewaretoken": support.cookies["csrftoken"]}
    imported = support.post("/claude/import/", data=form, files={"file": json.dumps(messages).encode()})
    assert imported.url.path.startswith("/claude/c/")

    upload = f"/claude/c/{uuid.uuid4()}/files/?name=a.txt"
    assert support.post(upload, content=b"Hi").status_code == 403
    assert support.post(
        upload, content=b"Hi", headers={"X-CSRFToken": support.cookies["csrftoken"]}
    ).is_success
    assert [file.read_text() for file in desk.folder.glob(".tooltrail/files/*/*")] == ["Hi"]


def test_a_deploy_under_uvicorn_lets_a_write_end_and_hands_the_run_over(desk, api):
    support = desk.start("uvicorn").sign_in()
    api.will(reply(call("write", "a")))
    tab = desk.tab(support).send()
    eventually(lambda: desk.marks.count("a"))
    desk.process.send_signal(signal.SIGTERM)
    eventually(lambda: "Waiting for application shutdown" in desk.log.read_text())
    desk.marks.release("a")
    desk.process.wait(30)
    desk.start("uvicorn").tab(support, tab.id).shows("OK.")
    assert (api.results["a"]["content"], desk.marks.count("a")) == ("result of a", 1)


@pytest.fixture(params=["", "channels_redis.core.RedisChannelLayer"], ids=["no layer", "redis"])
def layer(request, desk):
    if not request.param:
        yield None
        return
    if not services.find("redis-server"):
        missing("redis-server isn't installed.")
    redis = services.Redis()
    desk.set(
        f"CHANNEL_LAYERS = { ({'default': {'BACKEND': request.param, 'CONFIG': {'hosts': [redis.url]}}}) }"
    )
    yield redis
    redis.stop()


SLOW_TOOL = """
import os, time
from tools import tool

@tool
def write_slowly():
    "Note which worker runs it."
    with open("starts", "a") as file:
        print(os.getppid(), file=file)
    time.sleep(60)
"""


def worker_of(desk, tab):
    own_port = tab.socket.local_address[1]
    workers = psutil.Process(desk.process.pid).children()
    return next(each for each in workers for link in each.net_connections() if link.raddr[1:] == (own_port,))


def test_two_workers_and_one_is_killed_in_mid_run(desk, api, layer):
    write(desk.folder, {"slow_tools.py": SLOW_TOOL})
    support = desk.set("TOOLTRAIL_TOOLS = ['slow_tools']").start("two workers").sign_in()
    first = desk.tab(support)

    def on_the_other_worker():
        tab = desk.tab(support, first.id)
        return tab if worker_of(desk, tab) != worker_of(desk, first) else tab.close()

    second, gate = eventually(on_the_other_worker, 60), Gate()
    api.will(reply(text("Under way", gate), call("write_slowly", "a")))
    first.send()
    gate.wait_until_reached()
    if layer:  # Only one of the two workers reads the stream.
        first.shows("Under way")
        second.shows("Under way")
    gate.open()
    for tab in first, second:
        tab.has_calls(a="running")
    starts = desk.folder / "starts"
    owner = psutil.Process(int(eventually(lambda: starts.exists() and starts.read_text())))
    survivor = second if worker_of(desk, first) == owner else first
    owner.kill()
    eventually(lambda: "OK." in survivor.text, 40)
    assert (survivor.calls["a"], starts.read_text()) == ("interrupted", f"{owner.pid}\n")


def test_the_standalone_server_under_a_path(process, api):
    port = process.port = services.free_port()
    root = f"http://127.0.0.1:{port}/Tools/chat"
    process.environment["TOOLTRAIL_URL"] = f"{root}/"
    process.start()
    assert process.link.startswith(f"{root}/setup/")
    with fetch.Client(follow_redirects=True) as client:
        page = submit(client, process.link, username="admin", password1=PASSWORD, password2=PASSWORD)
        assert str(page.url) == f"{root}/"
        assert {(each.name, each.path) for each in client.cookies.jar} == {
            ("tooltrail_sessionid", "/Tools/chat/"),
            ("tooltrail_csrftoken", "/Tools/chat/"),
        }
        tab = Tab(root, client.cookies["tooltrail_sessionid"], cookie="tooltrail_sessionid").ask()
        page = soup(client.get(f"{root}/c/{tab.id}/").text)
        links = {each.get("href") or each["src"] for each in page.select("[href^='/'], [src^='/']")}
        assert {link[:12] for link in links} == {"/Tools/chat/"}
        assert {client.get(f"http://127.0.0.1:{port}{link}").status_code for link in links} == {200}
        assert client.get(f"{root}/api/openapi.json").json()["paths"].keys() > {"/Tools/chat/api/ag-ui"}
        assert str(submit(client, f"{root}/accounts/logout/").url).startswith(f"{root}/accounts/login/")


def test_the_demos_and_the_weather_are_off_until_an_admin_wants_them(desk, api):
    admin = desk.start().sign_in("admin")
    tab = desk.tab(admin).ask()
    assert ("get_weather" in api.tools, "calculator" in api.tools) == (False, True)
    assert not soup(admin.get("/claude/").text).select("[data-demo]")
    assert "doesn't offer" in tab.act("send", text="Hi", demo=True)["message"]
    desk.shell(
        "from chatapp.models import Assistant; Assistant.objects.update(offers_demos=True, is_default=True)"
    )
    assert soup(admin.get("/claude/").text).select("[data-demo]")


def test_the_handbook_is_searched_and_only_staff_can_open_it(desk, api):
    support = desk.start().sign_in()
    api.will(
        reply(
            call("search_handbook", "a", words="Finance approval"),
            call("search_handbook", "b", words="broken"),
        )
    )
    desk.tab(support).ask()
    page, section = (api.results[id_]["content"][0] for id_ in "ab")
    assert (page["title"], section["title"]) == ("Refund limits, page 3", "Returns policy")
    address = httpx2.URL(page["source"]).path
    assert support.get(address).content.startswith(b"%PDF")
    assert desk.sign_in("customer").get(address).url.path == "/login/"
