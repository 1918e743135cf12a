"""The least that Tooltrail's stack can do: Daphne and the SDK, passing each delta on to a socket."""

import json
import sys
from typing import Any

import anthropic
from daphne.server import Server

client = anthropic.AsyncAnthropic(http_client=anthropic.DefaultAioHttpClient())


async def application(scope: Any, receive: Any, send: Any) -> None:
    await receive()
    await send({"type": "websocket.accept"})
    while text := (await receive()).get("text"):
        messages: Any = [{"role": "user", "content": text}]
        stream = await client.messages.create(
            model="claude-sonnet-5-6", max_tokens=32_000, messages=messages, stream=True
        )
        async for event in stream:
            if event.type == "content_block_delta":
                await send({"type": "websocket.send", "text": json.dumps({"text": event.delta.text})})
        await send({"type": "websocket.send", "text": json.dumps({"done": True})})


if __name__ == "__main__":
    Server(application, [f"tcp:port={sys.argv[1]}:interface=127.0.0.1"]).run()
