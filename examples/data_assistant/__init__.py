"""A data assistant over a made-up wholesaler's orders. Its tools are in assistant.py."""
