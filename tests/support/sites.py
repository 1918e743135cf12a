"""The help desk example: a site that mounts Tooltrail, under a real ASGI server."""

import contextlib
import functools
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import dj_database_url
import httpx2

from chatapp.folders import ROOT
from tests.support import START_PATIENCE, fetch, services
from tests.support.offline import clean_environment
from tests.support.tab import Tab, eventually, soup
from tests.support.tools import Marks

EXAMPLE = ROOT / "examples/helpdesk"
SERVERS = {
    "daphne": "-m daphne -b 127.0.0.1 -p {} helpdesk.asgi:application",
    "runserver": "-m django runserver --noreload 127.0.0.1:{}",
    "wsgi": "-m django runserver --noreload --noasgi 127.0.0.1:{}",
    "uvicorn": "-m uvicorn --port {} helpdesk.asgi:application",
    "two workers": "-m uvicorn --port {} --workers 2 helpdesk.asgi:application",
}
_SETTINGS = """
from helpdesk.settings import *
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
TOOLTRAIL_TOOLS = [*TOOLTRAIL_TOOLS, "tests.support.tools"]
TOOLTRAIL_TITLES = False
"""
_FILL = "from django.core.management import call_command as do; do('migrate'); do('sample_data')"


@functools.cache
def _filled_sqlite(api):
    desk = HelpDesk(tempfile.mkdtemp(dir=os.environ["TOOLTRAIL_HOME"]), api)
    desk.set(
        "DATABASES['default'] = {'ENGINE': 'django.db.backends.sqlite3', 'NAME': BASE_DIR / 'db.sqlite3'}"
    )
    return desk.folder / "db.sqlite3", desk.shell(_FILL).split()[-1]


class HelpDesk:
    def __init__(self, folder, api):
        self.folder, self.api, self.process, self.password = Path(folder), api, None, None
        self.port = services.free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.chat = f"{self.url}/claude"
        self.marks, self.log = Marks(folder), self.folder / "output.log"
        self.environment = clean_environment(folder) | {
            "ANTHROPIC_BASE_URL": api.url,
            "DJANGO_SETTINGS_MODULE": "site_settings",
            "HELPDESK_DATA": str(folder),
            "HOME": str(folder),
            "PYTHONPATH": os.pathsep.join(map(str, [folder, EXAMPLE, ROOT])),
        }
        self.set(_SETTINGS)
        if services.suite_database:
            self.set(
                f"DATABASES['default'] = {dj_database_url.parse(services.suite_database.new_database())}"
            )

    def set(self, lines):
        """Add to its settings."""
        with (self.folder / "site_settings.py").open("a") as file:
            file.write(f"{lines}\n")
        return self

    def python(self, *arguments):
        options = {"capture_output": True, "text": True, "timeout": START_PATIENCE, "cwd": self.folder}
        return subprocess.run([sys.executable, *arguments], env=self.environment, **options)

    def manage(self, *arguments):
        return self.python("-m", "django", *arguments)

    def shell(self, code):
        models = "from desk.models import *\nfrom chatapp.models import Conversation, Run\n"
        done = self.python("-c", f"import django\ndjango.setup()\n{models}{code}")
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def fill(self):
        if self.password is None and services.suite_database:
            self.password = self.shell(_FILL).split()[-1]
        elif self.password is None:
            file, self.password = _filled_sqlite(self.api)
            shutil.copy(file, self.folder)
        return self

    def start(self, server="daphne"):
        self.fill()
        command = [sys.executable, *SERVERS[server].format(self.port).split()]
        with self.log.open("a") as log:
            options = {"stdout": log, "stderr": log, "cwd": self.folder, "start_new_session": True}
            self.process = subprocess.Popen(command, env=self.environment, **options)
        eventually(self._answers, START_PATIENCE)
        return self

    def _answers(self):
        assert self.process.poll() is None, self.log.read_text()
        with contextlib.suppress(httpx2.TransportError):
            return fetch.get(f"{self.url}/login/")
        return None

    def kill(self):
        if self.process:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait(30)

    def sign_in(self, name="support"):
        client = fetch.Client(base_url=self.url, follow_redirects=True)
        submit(client, "/login/", username=f"{name}@example.com", password=self.password)
        assert "sessionid" in client.cookies
        return client

    def tab(self, client, conversation=None, **options):
        return Tab(self.chat, client.cookies["sessionid"], conversation, **options)


def submit(client, address, **fields):
    """Open a page, and post these fields to it with its CSRF token."""
    token = soup(client.get(address).text).select_one("[name=csrfmiddlewaretoken]")["value"]
    return client.post(address, data={**fields, "csrfmiddlewaretoken": token})


def ticket_on(client, address):
    """Of that page's panel."""
    return re.search("/panel/([^/]+)/", client.get(address).text)[1]
