"""MCP servers as tools. Only `servers` is cheap to import: the others load the `mcp` package."""
