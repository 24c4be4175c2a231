"""The graph in memory, its files, and what is known about its values."""
