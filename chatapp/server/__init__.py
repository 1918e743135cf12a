"""The serving process, under any ASGI server: its runtime, its crowds, and its link to other nodes."""
