"""The Files API of the local Messages server, and its containers for code execution."""

import itertools
from urllib.parse import unquote

from aiohttp import web

from tests.support.replies import Refusal, raw_call, reply, whole

_numbers = itertools.count(1)


class Workspace:
    def __init__(self):
        self.files = {}  # By id: the name, the type and the content.
        self.expiries = []
        self.containers = set()
        self.refusal = None  # The answer to every upload, if any.

    def add(self, name, media_type, data):
        self.files[file_id := f"file_{next(_numbers):08}"] = name, media_type, data
        return file_id

    def ran(self, id_, *file_ids, container="container_1"):
        """A reply in which code ran, and made these files."""
        made = [{"type": "bash_code_execution_output", "file_id": each} for each in file_ids]
        result = {
            "type": "bash_code_execution_result",
            "stdout": "",
            "stderr": "",
            "return_code": 0,
            "content": made,
        }
        events = reply(
            raw_call("bash_code_execution", '{"command": "python plot.py"}', id=id_, type="server_tool_use"),
            whole({"type": "bash_code_execution_tool_result", "tool_use_id": id_, "content": result}),
            "It ran.",
        )
        events[-2]["delta"]["container"] = {"id": container, "expires_at": "2026-01-01T00:05:00Z"}
        self.containers.add(container)
        return events

    def refuses(self, body):
        """A lost container gets a plain 500, as pydantic-ai's issue 7833 reports."""
        if "container" in body and body["container"] not in self.containers:
            return Refusal(500)
        blocks = [block for each in body["messages"] for block in each["content"] if isinstance(block, dict)]
        lost = [
            b["file_id"] for b in blocks if b["type"] == "container_upload" and b["file_id"] not in self.files
        ]
        return Refusal(404, message=f"File not found: {lost[0]}") if lost else None

    async def upload(self, request):
        form = await request.post()
        if self.refusal:
            return _refuse(self.refusal)
        self.expiries.append(int(form["expires_in_seconds"]))
        file = form["file"]
        return self._about(self.add(unquote(file.filename), file.content_type, file.file.read()))

    async def get(self, request):
        if (file_id := request.match_info["id"]) not in self.files:
            return _refuse(Refusal(404, message=f"File not found: {file_id}"))
        return (
            web.Response(body=self.files[file_id][2])
            if request.path.endswith("/content")
            else self._about(file_id)
        )

    def _about(self, file_id):
        name, media_type, data = self.files[file_id]
        about = {
            "id": file_id,
            "type": "file",
            "filename": name,
            "mime_type": media_type,
            "size_bytes": len(data),
        }
        return web.json_response(about | {"created_at": "2026-01-01T00:00:00Z"})


def _refuse(refusal):
    return web.json_response(refusal.body, status=refusal.status)
