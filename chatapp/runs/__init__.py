"""The tool loop (start at loop.py), and who owns a run. It emits events, and knows no sockets or HTML."""
