"""The HTTP API for programs: JSON, and AG-UI for streaming. docs/api.md is its manual."""
