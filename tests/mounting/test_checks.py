"""What is wrong with a site is said at its start, and a site that is right is left as it was."""

import re

import pytest

from tests.support import fetch
from tests.support.authors import write

ROUTER = """
class Replica:
    def db_for_read(self, model, **hints):
        return "replica"

DATABASE_ROUTERS = [Replica()]
"""
OTHER_DATABASE = """
from django.db.backends.sqlite3 import base

class DatabaseWrapper(base.DatabaseWrapper):
    vendor, display_name = "mysql", "MySQL"
"""


def test_each_fault_has_a_number_and_says_what_to_do(desk):
    write(desk.folder, {"bare.py": "urlpatterns = []", "other/base.py": OTHER_DATABASE})
    desk.set(ROUTER).set("USE_TZ = False; MEDIA_ROOT = BASE_DIR; ROOT_URLCONF = 'bare'")
    desk.set("ASGI_APPLICATION = 'bare.application'; TOOLTRAIL_TOOLS = ['desk.tols']; TOOLTRAIL_TOOL = []")
    desk.set(
        "DATABASES['default'] = {'ENGINE': 'other', 'NAME': 'x'}; ANTHROPIC_API_KEY = 'sk-ant-in-settings'"
    )
    desk.set("TEMPLATES[0]['OPTIONS']['context_processors'].pop(0); del LOGIN_URL")
    desk.environment["ANTHROPIC_API_KEY"] = ""
    said = desk.manage("check", "--deploy", "--tag", "tooltrail").stderr
    for words in [
        "(tooltrail.E002) Tooltrail needs SQLite or PostgreSQL, and the default database is MySQL.",
        "(tooltrail.E003) DATABASE_ROUTERS sends desk.User",
        "(tooltrail.E004)",
        '(tooltrail.E006) Tooltrail\'s templates need "django.template.context_processors.request"',
        'include("chatapp.urls")',
        "(tooltrail.E008) Users' files would be public",
        "(tooltrail.E009) desk.tols can't be loaded",
        "(tooltrail.W001) No ASGI application mounts Tooltrail",
        "(tooltrail.W002)",
        "(tooltrail.W003) Tooltrail has no setting TOOLTRAIL_TOOL.",
        "(tooltrail.W004)",
        "(tooltrail.W007) Visitors who aren't signed in are sent to /accounts/login/",
    ]:
        assert words in said


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("TOOLTRAIL_TOOLS = 'desk.tools'", 'TOOLTRAIL_TOOLS must be a list of strings, not "desk.tools".'),
        ("del BASE_DIR", "TOOLTRAIL_HOME must be the path of a folder"),
        ("USE_TZ = False", "Set USE_TZ = True."),
        ("INSTALLED_APPS.remove('chatapp')", '"chatapp" is not in the INSTALLED_APPS of site_settings.'),
    ],
)
def test_an_asgi_server_doesnt_start_with_a_fault(desk, line, words):
    assert words in desk.set(line).python("-c", "import helpdesk.asgi").stderr


@pytest.mark.parametrize(
    ("routes", "is_warned"),
    [
        ("[path('accounts/', include('django.contrib.auth.urls'))]", False),
        ("i18n_patterns(path('accounts/', include('django.contrib.auth.urls')))", False),
        ("[path('<path:page>', lambda request, page: None)]", True),
    ],
)
def test_the_default_login_address_needs_a_route_of_its_own(desk, routes, is_warned):
    imports = "from django.conf.urls.i18n import i18n_patterns\nfrom helpdesk.urls import *"
    write(desk.folder, {"more.py": f"{imports}\nurlpatterns += {routes}"})
    done = desk.set("ROOT_URLCONF = 'more'; del LOGIN_URL").manage("check")
    assert (done.returncode, "tooltrail.W007" in done.stderr) == (0, is_warned)


def test_the_first_page_after_a_deploy_lists_a_new_tool(desk):
    support = desk.start().sign_in()
    desk.kill()
    desk.set("TOOLTRAIL_TOOLS += ['tests.support.source_tools']").start()
    assert "find_carelessly" in support.get("/claude/").text


def test_a_package_of_the_sites_named_tools(desk):
    write(desk.folder, {"tools/__init__.py": ""})
    assert f'named "tools", and so has this project (at {desk.folder}/tools' in desk.manage("check").stderr


def test_under_wsgi_the_page_says_why_no_chat_runs(desk):
    assert "This server can't run chats" in desk.start("wsgi").sign_in().get("/claude/").text
    assert fetch.get(f"{desk.chat}/healthz").status_code == 503


UNUSUAL = """
from django.contrib import admin
from django.urls import path
from helpdesk.urls import urlpatterns as usual

from other_admin import site

urlpatterns = [*usual, path("logs/", site.urls)]
"""
AGENT = """
from desk.models import User

class Agent(User):
    class Meta:
        proxy = True
"""


def test_a_second_database_a_second_admin_a_proxy_user_and_a_new_key(desk):
    other_admin = "from django.contrib.admin import AdminSite\nsite = AdminSite('logs')"
    write(desk.folder, {"unusual.py": UNUSUAL, "other_admin.py": other_admin, "agents/models.py": AGENT})
    desk.fill().set("ROOT_URLCONF = 'unusual'; TOOLTRAIL_ADMIN_SITE = 'other_admin.site'")
    desk.set("TOOLTRAIL_HOME = BASE_DIR / 'unusual.py/home'")
    desk.set("DATABASES['other'] = {'ENGINE': 'django.db.backends.sqlite3', 'NAME': ':memory:'}")
    migrated = desk.manage("migrate", "--database", "other")
    assert (migrated.returncode, re.findall(r"tooltrail\.\w+", migrated.stderr)) == (0, ["tooltrail.W005"])

    admin = desk.start().sign_in("admin")
    desk.kill()
    desk.set("SECRET_KEY, SECRET_KEY_FALLBACKS = 'new', [SECRET_KEY]").start().tab(admin).ask()
    for page in "overview", "modelcall", "catalogtool":
        shown = admin.get(f"/logs/chatapp/{page}/", follow_redirects=False)
        assert (shown.status_code, "/admin/chatapp" in shown.text) == (200, False)
    desk.set("del TOOLTRAIL_HOME; INSTALLED_APPS += ['agents']")
    code = (
        "from agents.models import Agent; Agent.objects.all().delete(); print(Conversation.objects.count())"
    )
    assert desk.shell(code) == "0"


GUEST = """
import logging, sys
import helpdesk.asgi
from django.conf import settings
from django.contrib import admin
from django.core.management import get_commands
from django.template import engines
from PIL import Image

unwanted = {"allauth", "csp", "servestatic", "platformdirs", "watchfiles", "dj_database_url"}
unwanted |= {"daphne", "twisted", "redis", "chatapp.settings", "chatapp.environment", "chatapp.standalone"}
print(sorted(unwanted & set(sys.modules)))
print([name for name, app in get_commands().items() if app == "chatapp"])
print(sorted(name for name, path in engines["django"].engine.libraries.items() if path.startswith("chatapp")))
print(admin.site.site_header, admin.site.enable_nav_sidebar, logging.root.handlers)
print(".heic" in Image.registered_extensions(), [name for name in dir(settings) if "TOOLTRAIL" in name])
print(sorted(each.get_accessor_name() for each in User._meta.related_objects if "chatapp" in str(each)))
"""


def test_it_loads_nothing_of_the_standalone_server_and_takes_no_plain_name(desk):
    desk.set("INSTALLED_APPS.remove('daphne'); TOOLTRAIL_TOOLS = ['desk.tools']")
    assert desk.shell(GUEST).splitlines() == [
        "[]",
        "['tooltrail']",
        "['tooltrail', 'tooltrail_icons', 'tooltrail_scripts']",
        "Django administration True []",
        "False ['TOOLTRAIL_TITLES', 'TOOLTRAIL_TOOLS']",
        "['tooltrail_allowance', 'tooltrail_api_tokens', 'tooltrail_conversations', 'tooltrail_profile']",
    ]
    assert desk.manage("makemigrations", "--check", "--dry-run").returncode == 0
