"""A chat with tools in Chainlit, with the login, SQLAlchemy data layer and steps of its documentation.

It reads the SDK's plain events, as Tooltrail does, because the SDK's stream helper would cost Chainlit more.
"""

import asyncio
import json
import os
from typing import Any

import anthropic
import chainlit as cl
from chainlit.data.sql_alchemy import SQLAlchemyDataLayer

client = anthropic.AsyncAnthropic(http_client=anthropic.DefaultAioHttpClient())


@cl.data_layer
def data_layer() -> SQLAlchemyDataLayer:
    return SQLAlchemyDataLayer(conninfo=f"sqlite+aiosqlite:///{os.environ['BENCHMARK_DATABASE']}")


@cl.password_auth_callback
def sign_in(username: str, password: str) -> cl.User | None:
    if password != os.environ["BENCHMARK_PASSWORD"]:
        return None
    return cl.User(identifier=username)


@cl.step(type="tool")
async def find_order(number: int) -> str:
    return f"Order {number} has shipped"


@cl.step(type="tool")
async def check_stock(item: str) -> str:
    return f"7 boxes of {item}"


@cl.step(type="tool")
async def opening_hours(shop: str) -> str:
    return f"{shop} is open from 9 to 17"


FUNCTIONS = {"find_order": find_order, "check_stock": check_stock, "opening_hours": opening_hours}
TOOLS = [
    {
        "name": name,
        "description": description,
        "input_schema": {"type": "object", "properties": {key: {"type": kind}}, "required": [key]},
    }
    for name, description, key, kind in (
        ("find_order", "Say where an order is.", "number", "integer"),
        ("check_stock", "Count an item in stock.", "item", "string"),
        ("opening_hours", "Say when a shop is open.", "shop", "string"),
    )
]


@cl.on_chat_start
async def start() -> None:
    cl.user_session.set("messages", [])


@cl.on_message
async def answer(message: cl.Message) -> None:
    messages = cl.user_session.get("messages")
    messages.append({"role": "user", "content": message.content})
    while True:
        calls = await respond(messages)
        if not calls:
            return
        results = await asyncio.gather(*map(run, calls))
        messages.append({"role": "user", "content": results})


async def respond(messages: list[Any]) -> list[dict[str, Any]]:
    """Stream a response, add it to `messages`, and return its calls."""
    reply = cl.Message(content="")
    calls = []
    stream = await client.messages.create(
        model="claude-sonnet-5-6", max_tokens=32_000, messages=messages, tools=TOOLS, stream=True
    )
    async for event in stream:
        if event.type == "content_block_start" and event.content_block.type == "tool_use":
            calls.append({**event.content_block.to_dict(), "input": ""})
        elif event.type == "content_block_delta" and event.delta.type == "input_json_delta":
            calls[-1]["input"] += event.delta.partial_json
        elif event.type == "content_block_delta":
            await reply.stream_token(event.delta.text)
    calls = [{**call, "input": json.loads(call["input"])} for call in calls]
    blocks = []
    if reply.content:
        blocks.append({"type": "text", "text": reply.content})
        await reply.send()
    messages.append({"role": "assistant", "content": blocks + calls})
    return calls


async def run(call: dict[str, Any]) -> dict[str, Any]:
    result = await FUNCTIONS[call["name"]](**call["input"])
    return {"type": "tool_result", "tool_use_id": call["id"], "content": result}
