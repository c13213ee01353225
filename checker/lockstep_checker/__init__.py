"""What a server may do: the rules of MCP, and the client that tries them."""
