"""An MCP server with as many tools as its argument says."""

import sys

from mcp.server.mcpserver import MCPServer

server = MCPServer("many", log_level="ERROR")
for number in range(int(sys.argv[1])):
    server.add_tool(lambda: "Done", name=f"tool_{number}", description="Does a thing. " * 20)
server.run()
