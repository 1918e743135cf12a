"""The tool process: a child of the server's in which Python tools run, so that none can harm the server."""
