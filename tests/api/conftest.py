import uuid
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from chatapp.models import ApiToken
from tests.support.background import async_api  # noqa: F401


class Program(httpx2.Client):
    """A client of the API, with one conversation."""

    def __init__(self, url, token):
        self.id, self.token, self.url = uuid.uuid4(), token, url
        headers = {"Authorization": f"Bearer {token}"}
        super().__init__(base_url=f"{url}/api/conversations/{self.id}/", headers=headers, timeout=20)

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
