"""The language in which a fusion states the nodes that it looks for."""
