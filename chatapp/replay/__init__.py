"""Putting recorded conversations to today's prompt, model and tools. Nothing here changes a conversation."""
