"""A local Messages server. It plays scripted replies, and refuses what the real API refuses."""

import asyncio
import base64
import json
import re
import secrets
import struct
import threading
import zlib
from collections import deque

from aiohttp import web

from tests.support import rules
from tests.support.cache import PromptCache, diagnose, tokens_of
from tests.support.files_api import Workspace
from tests.support.offline import KEY
from tests.support.replies import BAD_WORKSPACE, DECLINED, DROP, NO_WORKSPACE, Gate, Refusal, declining, reply

SITUATION = "[From Tooltrail, not from the user: who they are"


def _sse(event):
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()


def _aws_event(event):
    """One frame of AWS's binary event stream."""
    if event["type"] == "error":
        fields, payload = (
            {":message-type": "exception", ":exception-type": event["error"]["type"]},
            event["error"],
        )
    else:
        fields = {":message-type": "event", ":event-type": "chunk"}
        payload = {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in fields.items()
    )
    data = json.dumps(payload).encode()
    frame = struct.pack(">II", len(headers) + len(data) + 16, len(headers))
    frame += struct.pack(">I", zlib.crc32(frame)) + headers + data
    return frame + struct.pack(">I", zlib.crc32(frame))


def _with_usage(step, usage):
    if isinstance(step, dict) and step["type"] == "message_start":
        return {**step, "message": {**step["message"], "usage": {**step["message"]["usage"], **usage}}}
    return (
        {**step, "usage": {**step["usage"], **usage}} if isinstance(step, dict) and "usage" in step else step
    )


def _starting_with(step, fields):
    is_start = isinstance(step, dict) and step["type"] == "message_start"
    return {**step, "message": {**fields, **step["message"]}} if is_start else step


def without_situation(messages):
    """Without the notes that tell Claude the user's name and date, which few tests are about."""
    return [
        {**each, "content": [b for b in each["content"] if not b.get("text", "").startswith(SITUATION)]}
        for each in messages
    ]


def _question(body):
    return without_situation(body["messages"][:1])[0]["content"][0].get("text")


class MessagesServer:
    def __init__(self):
        self.reset()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self.url = asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()

    def reset(self):
        self.script = deque()
        self.own_scripts = {}
        self.default = lambda body: reply("OK.")
        self.raw = []  # Every body, as the bytes that came.
        self.invalid = []  # Why each invalid one was refused.
        self.seen = []  # The path and the authorization of each request to a cloud.
        self.signed = {}
        self.diagnosed = {}  # The bodies that asked for diagnostics, by their responses' ids.
        self.models = {}
        self.workspace = Workspace()
        self.workspace_id = None  # If it is set, the key is tied to no workspace, and may use this one.
        self.turned_off = []  # Anthropic's tools that the organization doesn't allow.
        self.cache = None  # A PromptCache, to report input tokens as the API would.
        self.window = None  # In tokens. It needs a `cache`, which counts them.

    def will(self, *replies):
        self.script.extend(replies)

    def will_answer(self, question, *replies):
        """For chats that run side by side: the one that opens with `question` gets a script of its own."""
        self.own_scripts[question] = deque(replies)

    def offer_async_tools(self, model="claude-sonnet-5-6"):
        """List the model in the Models API, with support for async tools. No other model has it."""

        def supported(*names):
            return {name: {"supported": True} for name in names}

        self.models[model] = {
            "type": "model",
            "id": model,
            "display_name": re.sub(r"(?<=\d) (?=\d)", ".", model.replace("-", " ").title()),
            "created_at": "2026-10-01T00:00:00Z",
            "lifecycle": "active",
            "max_input_tokens": 1_000_000,
            "max_tokens": 128_000,
            "capabilities": {
                **supported("async_tools", "batch", "citations", "code_execution", "context_management"),
                **supported("image_input", "pdf_input", "structured_outputs"),
                "effort": {"supported": True, **supported("low", "medium", "high", "xhigh", "max")},
                "server_tools": {"supported": True, **supported("web_search", "code_execution")},
                "thinking": {
                    "supported": True,
                    "types": {
                        **supported("adaptive"),
                        **{kind: {"supported": False} for kind in ("enabled", "disabled", "between_tools")},
                    },
                },
            },
        }

    def have_window(self, tokens, is_listed=True):
        """Count tokens, and refuse a longer prompt. Unless it `is_listed`, the Models API names another."""
        self.window, self.cache = tokens, PromptCache()
        self.offer_async_tools()
        if is_listed:
            self.models["claude-sonnet-5-6"]["max_input_tokens"] = tokens

    def has_async_tools(self, model):
        capabilities = self.models.get(model, {}).get("capabilities") or {}
        return bool(capabilities.get("async_tools", {}).get("supported"))

    @property
    def requests(self):
        return [json.loads(body) for body in self.raw]

    @property
    def messages(self):
        """Of the latest request, without their cache markers, or the user's name and date."""
        return without_situation(rules.unmarked(json.loads(self.raw[-1])["messages"]))

    @property
    def system(self):
        return "".join(block["text"] for block in json.loads(self.raw[-1])["system"])

    @property
    def tools(self):
        return {tool["name"]: tool for tool in json.loads(self.raw[-1]).get("tools", [])}

    @property
    def results(self):
        """The latest request's tool results, by id. Of a call that has several, the last."""
        blocks = [block for message in self.messages for block in message["content"]]
        return {block["tool_use_id"]: block for block in blocks if block["type"] == "tool_result"}

    def result(self, id_):
        """The last that was sent for this call, in whichever chat."""
        messages = [message for request in self.requests for message in request["messages"]]
        blocks = [block for message in messages for block in message["content"]]
        return [block for block in blocks if block.get("tool_use_id") == id_][-1]

    @property
    def statuses(self):
        """The id and the status of each of the latest request's tool results, in order."""
        blocks = [block for message in self.messages for block in message["content"]]
        return [(each["tool_use_id"], each.get("status")) for each in blocks if each["type"] == "tool_result"]

    def routes(self):
        return [
            web.post("/v1/messages", self._messages),
            web.post("/v1/files", self._files),
            web.get("/v1/files/{id}{content:(/content)?}", self._files),
            web.get("/v1/models", self._models),
            web.get("/v1/models/{id}", self._model),
            web.post("/{cloud:bedrock|bedrock-mantle|vertex}/{path:.*}", self._cloud),
        ]

    async def _start(self):
        app = web.Application(client_max_size=2**27, middlewares=[self._in_workspace])
        app.add_routes(self.routes())
        runner = web.AppRunner(app, handler_cancellation=True, access_log=None)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        return f"http://127.0.0.1:{runner.addresses[0][1]}"

    @web.middleware
    async def _in_workspace(self, request, handler):
        named = request.headers.get("anthropic-workspace-id")
        if "cloud" in request.match_info and named is not None:
            return self._invalid("Only the Claude API takes the header anthropic-workspace-id")
        if named is None and self.workspace_id and "cloud" not in request.match_info:
            return self._refuse(Refusal(400, message=NO_WORKSPACE))
        if named is not None and not re.fullmatch(r"wrkspc_\w+", named):
            return self._refuse(Refusal(400, message=BAD_WORKSPACE))
        if named not in (None, self.workspace_id):
            return self._refuse(Refusal(404, message=f"Workspace `{named}` not found."))
        return await handler(request)

    async def _files(self, request):
        return await (self.workspace.upload if request.method == "POST" else self.workspace.get)(request)

    async def _model(self, request):
        found = self._models_for(request).get(request.match_info["id"])
        return web.json_response(found) if found else self._refuse(Refusal(404))

    async def _models(self, request):
        listing = {"data": list(self._models_for(request).values()), "has_more": False}
        return web.json_response(listing) if listing["data"] else self._refuse(Refusal(404))

    def _models_for(self, request):
        """A server that tests share asks now and then, and would keep the models of some other's test."""
        return {} if "X-Shared" in request.headers else self.models

    async def _messages(self, request):
        if request.headers.get("authorization") != f"Bearer {KEY}":
            return self._refuse(Refusal(401))
        return await self.answer(request, await request.json(), _sse)

    async def _cloud(self, request):
        body = await request.json()
        self.seen.append((request.path, request.headers.get("authorization", "")))
        is_bedrock = request.match_info["cloud"] == "bedrock"
        try:
            rules.check_cloud(request.path, body, len(await request.read()))
        except rules.Invalid as error:
            return self._invalid(error)
        body.pop("anthropic_version", None)
        return await self.answer(request, body, _aws_event if is_bedrock else _sse)

    def _invalid(self, error):
        self.invalid.append(str(error))
        return self._refuse(Refusal(400, message=str(error)))

    async def answer(self, request, body, encode):
        self.raw.append(await request.read())
        async_tools = "cloud" not in request.match_info and self.has_async_tools(body.get("model"))
        try:
            rules.check(body, self.signed, async_tools)
        except rules.Invalid as error:
            return self._invalid(error)
        if refusal := self.workspace.refuses(body):
            return self._refuse(refusal)
        for tool in body.get("tools", []):
            if tool["name"] in self.turned_off:
                words = f"{tool['name'].replace('_', ' ')} is not enabled for this organization"
                return self._refuse(Refusal(400, message=words))
        if self.window and (size := tokens_of(body)) > self.window:
            return self._refuse(
                Refusal(400, message=f"prompt is too long: {size} tokens > {self.window} maximum")
            )
        if DECLINED.encode() in self.raw[-1]:
            script = declining()
        else:
            queued = self.own_scripts.get(_question(body), self.script) if self.own_scripts else self.script
            script = queued.popleft() if queued else self.default
        script = script(body) if callable(script) else script
        if isinstance(script, Refusal):
            return self._refuse(script)
        if self.cache:
            usage = self.cache.usage(body)
            script = [_with_usage(step, usage) for step in script]
        start = {"id": f"msg_{secrets.token_hex(12)}", "diagnostics": diagnose(body, self.diagnosed)}
        if "diagnostics" in body:
            self.diagnosed[start["id"]] = body
        script = (_starting_with(step, start) for step in script)
        headers = {"content-type": "text/event-stream", "request-id": f"req_{len(self.raw)}"}
        response = web.StreamResponse(headers=headers)
        await response.prepare(request)
        for step in self._signed(script, body):
            if isinstance(step, Gate):
                await self._wait_at(step)
            elif step is DROP:
                request.transport.abort()
                break
            elif isinstance(step, float):
                await asyncio.sleep(step)
            else:
                await response.write(encode(step))
        return response

    async def _wait_at(self, gate):
        gate.reached.set()
        try:
            while not gate.opened.is_set():  # noqa: ASYNC110 (It is opened from another thread.)
                await asyncio.sleep(0.005)
        except asyncio.CancelledError:
            gate.abandoned.set()
            raise

    def _signed(self, script, body):
        """Sign the thinking that passes, and remember what each signature is bound to."""
        previous, thought, prefix = next(reversed(rules.signatures_in(body)), None), "", None
        for step in script:
            change = (step.get("delta") or step.get("content_block") or {}) if isinstance(step, dict) else {}
            thought += change.get("thinking", "")
            if change.get("type") in ("signature_delta", "redacted_thinking"):
                signature = change.get("signature") or change.get("data") or secrets.token_hex(8)
                prefix = prefix or rules.prefixes_of(body)[-1]
                self.signed[signature] = (prefix, thought, previous)
                previous, thought = signature, ""
                if "delta" in step:
                    step = {**step, "delta": {**change, "signature": signature}}
            yield step

    def _refuse(self, refusal):
        headers = {"request-id": "req_x", **refusal.headers}
        return web.json_response(refusal.body, status=refusal.status, headers=headers)
