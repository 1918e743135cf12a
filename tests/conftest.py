import gc
import logging
import os
import shutil
from unittest import mock

import pytest
from django.contrib.auth.models import Group
from django.core.cache import cache
from django.db import connection
from django.test import Client, TransactionTestCase
from django.utils import translation
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings
from servestatic.middleware import ServeStaticMiddleware

from chatapp.folders import ROOT
from chatapp.live import feed, hub
from chatapp.models import CatalogTool, Conversation
from chatapp.runs import background, retries
from chatapp.toolbox import catalog, tool_process
from chatapp.toolbox import servers as mcp_servers
from tests.support.api import MessagesServer
from tests.support.mcp_accounts import Service
from tests.support.mcp_setup import state_of, write_config
from tests.support.owner import Owner
from tests.support.replies import call, reply, thinking
from tests.support.servers import PASSWORD, ServerProcess, ThreadServer
from tests.support.sites import HelpDesk
from tests.support.tab import Tab, eventually
from tests.support.tool_thread import ToolThread
from tests.support.tools import Marks
from tools.process import child
from tools.python.loading import load_tools

# No shrinking: against a real server it takes many minutes, and the examples are small anyway.
hypothesis_settings.register_profile(
    "seeded",
    derandomize=True,
    phases=["explicit", "generate"],
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
hypothesis_settings.load_profile("seeded")


# Of the tests that drive a running server, `make test` has those of the engine and of who may see what.
CORE = (
    *("runs/test_loop", "runs/test_approval", "runs/test_stop", "runs/test_branches", "runs/test_background"),
    *("runs/test_lease", "runs/test_failing_writes", "live/test_socket", "api/test_turns"),
    *("sub_agents/test_delegating", "sub_agents/test_waits"),
    *("views/test_hidden_details", "views/test_sharing"),
    *("mounting/test_acting_as_the_user", "mounting/test_from_code"),
    *(
        "approvals/test_rules",
        "approvals/test_inbox",
        "long_tasks/test_compaction",
        "long_tasks/test_following",
    ),
)


@pytest.hookimpl(tryfirst=True)  # Before `-m` reads the marks.
def pytest_collection_modifyitems(items):
    """Most slow tests are known by their fixtures, and needn't say so."""
    for item in items:
        slow_fixtures = {"browser", "process", "desk", "connect", "agent"}
        if not item.nodeid.startswith(tuple(f"tests/{name}.py" for name in CORE)):
            slow_fixtures.add("server")
        if slow_fixtures & set(item.fixturenames) and not item.get_closest_marker("quick"):
            item.add_marker("slow")


def pytest_collection_finish():
    """The imports made many objects and almost no garbage, so tests/settings.py had raised the threshold."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session")
def messages_server():
    server = MessagesServer()
    os.environ["ANTHROPIC_BASE_URL"] = server.url
    return server


@pytest.fixture
def api(messages_server):
    """The local Messages server. A test fails if the product sends it an invalid request."""
    messages_server.reset()
    yield messages_server
    messages_server.models = {}  # A server that starts before the next test would keep them.
    assert messages_server.invalid == []


@pytest.fixture(scope="session")
def django_db_keepdb():
    """The server's threads are still connected at the end, and the whole throwaway database goes anyway."""
    return True


@pytest.fixture(scope="session", autouse=True)
def quick_flush():
    """Django's flush would also delete the permissions after each test, and make them again."""

    def flush(self):
        kept = {"auth_permission", "django_content_type"}
        tables = sorted(set(connection.introspection.django_table_names()) - kept)
        connection.ops.execute_sql_flush([f'DELETE FROM "{table}"' for table in tables])

    with mock.patch.object(TransactionTestCase, "_fixture_teardown", flush):
        yield


@pytest.fixture(scope="session", autouse=True)
def static_files_listed_once():
    """Each test client builds its own middleware, which would list all the static files again."""
    list_files, files = ServeStaticMiddleware.add_files_from_finders, {}

    def add_files(self):
        if not files:
            list_files(self)
            files.update(self.files)
        self.files.update(files)

    with mock.patch.object(ServeStaticMiddleware, "add_files_from_finders", add_files):
        yield


@pytest.fixture(scope="session")
def thread_server(messages_server, django_db_setup, django_db_blocker):
    django_db_blocker.unblock()  # For good: the server's threads also query between tests.
    with (
        mock.patch.multiple(tool_process, first=ToolThread, launch=ToolThread),
        mock.patch.object(catalog, "adopt"),  # The tools stay those that this process has imported.
        mock.patch.object(child, "authors_files", return_value=[]),  # It would look at every module.
    ):
        server = ThreadServer()
        server.halt()
        yield server


@pytest.fixture
def server(thread_server, api, transactional_db, marks, monkeypatch, caplog):
    """A running Tooltrail. A test fails if it logs an error that the test doesn't clear."""
    monkeypatch.setattr(retries, "FIRST_RETRY_SECONDS", 0.01)
    monkeypatch.setattr(hub, "WATCH_SECONDS", 0.3)
    monkeypatch.setattr(feed, "BATCH_SECONDS", 0.01)
    cache.clear()
    thread_server.resume()
    yield thread_server
    thread_server.halt()
    assert [r.getMessage() for r in caplog.get_records("call") if r.levelno >= logging.ERROR] == []


@pytest.fixture
def add_tools(server, monkeypatch):
    """Restarts the server with one more module of tools."""

    def add_tools(module):
        tools = catalog.installed_tools() | load_tools([module], ROOT)
        monkeypatch.setattr(catalog, "installed_tools", lambda: tools)
        server.crash()

    return add_tools


@pytest.fixture
def output_tools(add_tools):
    add_tools("tests.support.output_tools")


@pytest.fixture
def secret_tools(add_tools):
    add_tools("tests.support.secret_tools")


@pytest.fixture
def finance(add_tools, sign_in):
    """A member of the group that approves large refunds."""
    add_tools("tests.support.ruled_tools")
    client = sign_in("finance", email="finance@example.com")
    client.user.groups.add(Group.objects.create(name="Finance"))
    return client


@pytest.fixture
def chat(transactional_db, django_user_model):
    """A conversation whose transitions the test calls itself."""
    catalog.record_local_tools([])
    return Owner(django_user_model.objects.create_user("owner"))


@pytest.fixture
def marks():
    marks = Marks()
    yield marks
    shutil.rmtree(marks.folder, ignore_errors=True)  # Which also releases every waiting tool.


@pytest.fixture
def sign_in(transactional_db, django_user_model):
    def sign_in(name, **fields):
        client = Client()
        client.user = django_user_model.objects.create_user(name, password=PASSWORD, **fields)
        client.force_login(client.user)
        return client

    return sign_in


@pytest.fixture
def owner(sign_in):
    return sign_in("owner")


@pytest.fixture
def boss(sign_in):
    return sign_in("boss", is_staff=True, is_superuser=True)


@pytest.fixture
def open_tab(server, owner):
    tabs = []

    def stored_revision(id_):
        return Conversation.objects.filter(pk=id_).values_list("revision", flat=True).first() or 0

    def open_tab(conversation=None, client=owner):
        tabs.append(Tab(server.url, client.session.session_key, conversation, stored_revision))
        return tabs[-1]

    yield open_tab
    for tab in tabs:
        tab.close()


@pytest.fixture
def tab(open_tab):
    return open_tab()


@pytest.fixture
def async_api(api, monkeypatch):
    """The model takes async tools, and a call goes to the background almost at once."""
    monkeypatch.setattr(background, "GRACE_SECONDS", 0.05)
    api.offer_async_tools()
    api.default = lambda body: reply(thinking("Hm"), "OK.")
    return api


@pytest.fixture
def asleep(async_api, tab):
    """A tab whose call `a` runs in the background, after Claude has ended its turn."""
    async_api.will(
        reply(thinking("Hm"), call("build", "a", progress="3 of 9")), reply(thinking("Hm"), "Started.")
    )
    return tab.send().shows("Started.").shows("You can go on chatting")


@pytest.fixture
def limit(settings):
    def limit(**values):
        for name, value in values.items():
            setattr(settings, f"TOOLTRAIL_{name.upper()}", value)

    return limit


@pytest.fixture
def process(tmp_path, api):
    """A Tooltrail of its own, not started yet."""
    process = ServerProcess(tmp_path, api)
    yield process
    process.kill()


@pytest.fixture
def desk(tmp_path, api):
    """The help desk example, not started yet."""
    desk = HelpDesk(tmp_path, api)
    yield desk
    desk.kill()


@pytest.fixture(autouse=True)
def english():
    yield
    translation.deactivate()  # A request in another language leaves it active on this thread.


@pytest.fixture
def connect(server, settings, tmp_path, monkeypatch):
    monkeypatch.setattr(mcp_servers, "FIRST_CONTACT_SECONDS", 0)

    def connect(allow=True, **servers):
        settings.TOOLTRAIL_MCP_CONFIG = write_config(tmp_path, servers)
        server.crash()
        eventually(lambda: state_of(next(iter(servers))) == "connected")
        if allow:
            CatalogTool.objects.filter(source="mcp").update(policy="allow")

    return connect


@pytest.fixture
def start(connect):
    """Starts an MCP server at which users have accounts, as "crm"."""
    services = []

    def start(entry=None, **options):
        services.append(service := Service(**options))
        connect(crm={"url": service.url, **(entry(service) if entry else {})})
        return service

    yield start
    for service in services:
        service.close()
