"""The model in memory. Start at graph.py, for values, nodes and graphs, and then read model.py."""
