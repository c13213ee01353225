"""What a server does: the reference MCP servers, their faults and their legal variants."""
