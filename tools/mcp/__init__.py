"""Tools from MCP servers. Only the operator's file can name a command or a URL."""
