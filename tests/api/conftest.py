import json
import shutil
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from chatapp.folders import ROOT
from chatapp.models import ApiToken
from tests.support import PATIENCE
from tests.support.servers import missing


class Program(httpx2.Client):
    """A client of the API, with one conversation."""

    def __init__(self, url, token):
        self.id, self.token, self.url = uuid.uuid4(), token, url
        headers = {"Authorization": f"Bearer {token}"}
        super().__init__(base_url=f"{url}/api/conversations/{self.id}/", headers=headers, timeout=PATIENCE)

    def say(self, text="Hello", number=None, wait=None, **fields):
        """Messages with the same `number` have the same id."""
        id_ = uuid.uuid4() if number is None else uuid.UUID(int=number)
        params = {} if wait is None else {"wait": wait}
        return self.post("messages", json={"id": str(id_), "text": text, **fields}, params=params)

    def ask(self, *arguments, **fields):
        return self.say(*arguments, **fields).raise_for_status().json()

    def decide(self, call, **decision):
        return self.post(f"calls/{call}/decision", json=decision)

    def read(self):
        return self.get(f"{self.url}/api/conversations/{self.id}")


@pytest.fixture
def bot(server, owner):
    with Program(server.url, ApiToken.issue(owner.user)) as program:
        yield program


@pytest.fixture
def meanwhile():
    """Makes a request on another thread, and gives its future."""
    pool = ThreadPoolExecutor(30)
    yield pool.submit
    pool.shutdown(wait=False)


class Agent:
    def __init__(self, process):
        self.process, self.events = process, []

    def start(self, content=None, id="m1", **parameters):
        message = {"message": {"id": id, "content": content}} if content else {}
        print(json.dumps(message | parameters), file=self.process.stdin, flush=True)
        self.events = []
        return self

    def until(self, kind):
        for event in map(json.loads, self.process.stdout):
            self.events.append(event)
            assert not event.get("error"), event
            if event["type"] == kind:
                return event
            assert event["type"] != "outcome", self.events
        raise AssertionError("The client ended")

    def run(self, *arguments, **parameters):
        return self.start(*arguments, **parameters).until("outcome")

    def all(self, kind, field):
        return [each[field] for each in self.events if each["type"] == kind]


@pytest.fixture
def agent(bot):
    if not (shutil.which("node") and (ROOT / "node_modules/@ag-ui/client").exists()):
        missing("The real AG-UI client needs Node and `npm install`.")
    command = ["node", ROOT / "tests/api/agent.mjs", f"{bot.url}/api/ag-ui", bot.token, "thread 1"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield Agent(process)
        process.kill()
