"""The product's settings, with a data folder of their own and nothing of the developer's."""

import atexit
import gc
import os
import shutil
import tempfile

from tests.support import services
from tests.support.offline import clean_environment

gc.set_threshold(2_000_000)  # Imports make many objects and almost no garbage. conftest.py lowers it again.

_home = tempfile.mkdtemp(prefix="tooltrail-tests-")
atexit.register(shutil.rmtree, _home, ignore_errors=True)
_environment = clean_environment(_home)
if os.environ.get("TEST_DATABASE") == "postgresql":
    services.suite_database = services.PostgreSQL()
    atexit.register(services.suite_database.close)
    _environment["DATABASE_URL"] = services.suite_database.new_database()
os.environ.clear()
os.environ.update(_environment, DJANGO_SETTINGS_MODULE="chatapp.settings")  # For child processes.

from chatapp.settings import *  # noqa: E402, F403
from chatapp.settings import DATABASES  # noqa: E402

if not services.suite_database:  # A file, because the server's threads each open a connection.
    DATABASES["default"]["TEST"] = {"NAME": f"{_home}/test.sqlite3"}
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
