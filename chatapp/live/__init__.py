"""The server, the Channels consumer, and keeping every tab up to date."""
