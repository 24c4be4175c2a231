"""Everything that shows the open model: the graph, the docked panels, and the texts beside it."""
