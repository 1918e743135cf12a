"""Conversations as files: export and import."""
