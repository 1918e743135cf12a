"""Where Claude is served from, and what each of those places takes."""

from dataclasses import dataclass

from chatapp.claude.blocks import Json, to_json
from chatapp.claude.capabilities import Model
from chatapp.claude.request import Encoded, marked

# These versions are called directly by the model, and work on every model that has the tool.
SERVER_TOOLS: dict[str, Json] = {
    "web_search": {"type": "web_search_20250305", "name": "web_search"},
    "web_fetch": {
        "type": "web_fetch_20250910",
        "name": "web_fetch",
        "max_uses": 10,  # In one response. The API's default is no limit.
        # A tool's result can echo a URL that Claude made up, with the conversation's data in it.
        "url_sources": {"client_tool_results": {"type": "none"}},
    },
    "code_execution": {"type": "code_execution_20250825", "name": "code_execution"},
}


@dataclass(frozen=True)
class Provider:
    client: str  # The SDK's class.
    prices: str  # genai-prices' name for it.
    traced_as: str  # OpenTelemetry's.
    extra: str = ""  # Ours, that installs what the client needs.
    needs: str = ""  # A module from that extra.
    model_prefix: str = ""
    is_billed: bool = True
    # It is given the assistant's prompt and tools, and personal instructions.
    follows_assistants: bool = True
    reads_files: bool = True
    server_tools: tuple[str, ...] = ()
    reads_any_server_call: bool = False  # In a history. The others refuse calls of tools that they lack.
    finds_credentials_late: bool = True  # Only at its first request, so until then they are taken on trust.
    has_models_api: bool = False
    has_workspaces: bool = False  # A key may need a header that names one.
    caches_by_itself: bool = False  # Takes top-level cache_control. The others need a marker on a block.
    explains_cache_misses: bool = False  # Takes `diagnostics`.
    searches_tools: bool = False
    speaks_sse: bool = True
    takes_bytes: bool = False  # The other clients rewrite the body, so they need it as JSON values.
    max_request_bytes: int = 32_000_000
    in_the_url: tuple[str, ...] = ()  # Keys that its client moves out of the body.
    version: str = ""  # Of the API, where the body names it. Each call stores the one that it sent.
    version_before_4_7: str = ""  # If it takes the newer one only for newer models.

    def version_for(self, model: Model) -> str:
        if self.version_before_4_7 and model.generation < (4, 7):
            return self.version_before_4_7
        return self.version

    def arguments(self, body: Json) -> Json:
        """For its client's `messages.create`."""
        arguments = dict(body)
        if not self.caches_by_itself and (control := arguments.pop("cache_control", None)):
            *earlier, last = body["messages"]
            arguments["messages"] = [*earlier, {**last, "content": marked(last["content"], control)}]
        if version := arguments.pop("anthropic_version", None):
            arguments["extra_body"] = {"anthropic_version": version}
        return arguments

    def as_sent(self, body: Json) -> Json:
        """What its client puts on the wire."""
        sent = {key: value for key, value in self.arguments(body).items() if key not in self.in_the_url}
        extra = sent.pop("extra_body", {})
        return {**sent, **extra}

    def encode(self, body: Json) -> Encoded:
        return Encoded(body, to_json(self.as_sent(body)).encode())


# It serves one model, the scripted one, beside whichever of the PROVIDERS is set up.
DEMO = Provider("", "", "demo", is_billed=False, follows_assistants=False, reads_files=False)

PROVIDERS = {
    "anthropic": Provider(
        "AsyncAnthropic",
        "anthropic",
        "anthropic",
        server_tools=tuple(SERVER_TOOLS),
        reads_any_server_call=True,
        finds_credentials_late=False,
        has_models_api=True,
        has_workspaces=True,
        caches_by_itself=True,
        explains_cache_misses=True,
        searches_tools=True,
        takes_bytes=True,
        max_request_bytes=128_000_000,
    ),
    "bedrock": Provider(
        "AsyncAnthropicBedrock",
        "aws",
        "aws.bedrock",
        extra="bedrock",
        needs="botocore",
        model_prefix="global.anthropic.",
        speaks_sse=False,
        max_request_bytes=20_000_000,
        in_the_url=("model", "stream"),
        version="2026-10-21",
        version_before_4_7="bedrock-2023-05-31",
    ),
    "bedrock-mantle": Provider(
        "AsyncAnthropicBedrockMantle",
        "aws",
        "aws.bedrock",
        extra="bedrock",
        needs="botocore",
        model_prefix="anthropic.",
        max_request_bytes=20_000_000,
    ),
    "vertex": Provider(
        "AsyncAnthropicVertex",
        "google",
        "gcp.vertex_ai",
        extra="vertex",
        needs="google.auth",
        server_tools=("web_search",),
        searches_tools=True,
        in_the_url=("model",),
        version="2026-10-21",
    ),
}
