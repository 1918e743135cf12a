"""A streaming chat in Chainlit, as its documentation writes one. It has no login and stores nothing."""

import anthropic
import chainlit as cl

client = anthropic.AsyncAnthropic(http_client=anthropic.DefaultAioHttpClient())


@cl.on_chat_start
async def start() -> None:
    cl.user_session.set("messages", [])


@cl.on_message
async def answer(message: cl.Message) -> None:
    messages = cl.user_session.get("messages")
    messages.append({"role": "user", "content": message.content})
    reply = cl.Message(content="")
    stream = await client.messages.create(
        model="claude-sonnet-5-6", max_tokens=32_000, messages=messages, stream=True
    )
    async for event in stream:
        if event.type == "content_block_delta":
            await reply.stream_token(event.delta.text)
    await reply.send()
    messages.append({"role": "assistant", "content": reply.content})
