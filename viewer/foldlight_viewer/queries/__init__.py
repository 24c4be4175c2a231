"""Questions about a view that need no drawing: neighbours, search, modules and changes."""
