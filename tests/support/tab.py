"""A client that does what the page does: it holds a transcript, and applies the server's updates to it."""

import contextlib
import functools
import json
import re
import threading
import time
import uuid

from bs4 import BeautifulSoup
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from tests.support import PATIENCE


def eventually(condition, seconds=PATIENCE):
    """It asks less often the longer it waits, because asking takes CPU time from what is awaited."""
    start = time.monotonic()
    while not (found := condition()):
        waited = time.monotonic() - start
        assert waited < seconds, "The condition never came true"
        time.sleep(min(0.005 + waited / 8, 0.05))
    return found


def soup(html):
    return BeautifulSoup(html, "html.parser")


# A wait reads the same HTML many times. Only readers that leave the tree as it is may share one.
_shared_soup = functools.lru_cache(maxsize=2)(soup)


@functools.lru_cache(maxsize=2)
def _text_without_controls(html):
    page = soup(html)
    for controls in page.select(".actions, .versions, .last-line"):
        controls.decompose()
    return "".join(map(_without_indentation, page.strings))


def _without_indentation(string):
    if string.find_parent(["pre", "textarea"]) or string.find_parent(class_="said"):
        return string
    return " ".join(filter(None, re.split(r"\s*\n\s*", string)))


def open_socket(url, session, conversation, query="", origin=None, cookie="sessionid", **options):
    return connect(
        f"{url.replace('http', 'ws', 1)}/ws/c/{conversation}/{query}",
        origin="/".join(url.split("/")[:3]) if origin is None else origin or None,
        additional_headers={"Cookie": f"{cookie}={session}"},
        open_timeout=PATIENCE,
        close_timeout=1,
        **options,
    ).__enter__()


def apply(parts, edit):
    at = edit["at"]
    if "insert" in edit:
        parts.insert(at, edit["insert"])
    elif "remove" in edit:
        del parts[at : at + edit["remove"]]
    else:
        old = parts[at].encode("utf-16-le")
        head, tail = old[: 2 * edit["head"]], old[len(old) - 2 * edit["tail"] :]
        parts[at] = head.decode("utf-16-le") + edit["html"] + tail.decode("utf-16-le")


class Tab:
    def __init__(self, url, session, conversation=None, stored_revision=lambda id_: 0, query="", **options):
        self._query, self._options = query, options
        self._stored_revision = stored_revision
        self.url, self.session, self.id = url, session, conversation or uuid.uuid4()
        self.items, self.revision, self.state = {}, 0, None
        self.progress_html = ""
        self.frames, self.bytes, self._answers = [], 0, {}
        self._lock = threading.Lock()
        self.connect()

    def connect(self):
        self.socket = open_socket(
            self.url, self.session, self.id, f"?since={self.revision}{self._query}", **self._options
        )
        count = len(self.frames)
        self._reader = threading.Thread(target=self._read, args=[self.socket], daemon=True)
        self._reader.start()
        eventually(lambda: len(self.frames) > count)

    def close(self):
        self.socket.close()
        self._reader.join()

    def act(self, type, **fields):
        """Send a frame, and return its ack or error."""
        frame = {"type": type, "id": str(uuid.uuid4()), **fields}
        self.socket.send(json.dumps(frame))
        eventually(lambda: frame["id"] in self._answers)
        return self._answers.pop(frame["id"])

    def do(self, type, **fields):
        """Act, and wait until the tab shows that something was stored."""
        # The tab may not have heard yet of an earlier change, whose update must not pass for this one's.
        revision = max(self.revision, self._stored_revision(self.id))
        answer = self.act(type, **fields)
        if "already_ran" in answer:  # As a person who presses "Go on anyway".
            answer = self.act(type, **fields, told_of=answer["already_ran"])
        assert answer["type"] == "ack", answer
        eventually(lambda: self.revision > revision)
        return self

    def send(self, text="Hello", **fields):
        return self.do("send", text=text, **fields)

    def ask(self, text="Hello", **fields):
        return self.send(text, **fields).until("idle")

    def stop(self):
        return self.do("stop").until("idle")

    def click(self, label, within=""):
        button = eventually(
            lambda: [
                b
                for b in self.page.select(f"{within} button:not([disabled])")
                if label in (b.text.strip(), b.get("aria-label"))
            ]
        )[-1]
        data = {key[5:]: value for key, value in button.attrs.items() if key.startswith("data-")}
        if data.get("decide") == "approve":
            return self.do("approve_shown", cards=self.cards(data["call"]))
        return self.do(data.pop("action", None) or data.pop("decide"), **data)

    def cards(self, call, **corrections):
        """What the page sends to approve one call."""
        boxes = self.page.select(f'.approval[data-call="{call}"] .correct textarea')
        return {call: {box["name"]: box.text.removeprefix("\n") for box in boxes} | corrections}

    def until(self, state):
        eventually(lambda: self.state == state)
        return self

    def shows(self, text):
        eventually(lambda: text in self.text)
        return self

    def has_calls(self, **states):
        eventually(lambda: states.items() <= self.calls.items())
        return self

    @property
    def shown(self):
        """Each item's parts, in the page's order."""
        with self._lock:
            ordered = sorted(self.items.items(), key=lambda item: item[0] == "status")
            return [(id_, list(parts)) for id_, parts in ordered if parts]

    @property
    def html(self):
        return "".join(part for _, parts in self.shown for part in parts)

    @property
    def page(self):
        return _shared_soup(self.html)

    @property
    def text(self):
        """What is said, without the rows of links and buttons."""
        return _text_without_controls(self.html)

    @property
    def progress(self):
        return " ".join(soup(self.progress_html).text.split())

    @property
    def calls(self):
        return {row["data-tool-use-id"]: row["data-state"] for row in self.page.select("[data-tool-use-id]")}

    def row(self, id_):
        return self.page.select_one(f'[data-tool-use-id="{id_}"]')

    def _read(self, socket):
        pending = ""
        with contextlib.suppress(ConnectionClosed):
            for message in socket:
                self.bytes += len(message.encode())
                frame = json.loads(message)
                if frame["type"] == "part":
                    pending += frame["text"]
                    if not frame["last"]:
                        continue
                    frame, pending = json.loads(pending), ""
                if frame["type"] == "update":
                    self._update(frame)
                elif frame.get("id"):
                    self._answers[frame["id"]] = frame
                self.frames.append(frame)

    def _update(self, frame):
        with self._lock:
            if frame.get("whole"):
                self.items = {}
            for item in frame["items"]:
                if "parts" in item:
                    self.items[item["id"]] = list(item["parts"])
                for edit in item.get("edits", []):
                    apply(self.items[item["id"]], edit)
            self.progress_html = frame.get("progress", self.progress_html)
            self.state = frame.get("state", self.state)
            self.revision = frame.get("revision", self.revision)
