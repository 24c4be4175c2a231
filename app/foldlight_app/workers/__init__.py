"""Child processes for work that may take too long: Graphviz and regular expressions."""
