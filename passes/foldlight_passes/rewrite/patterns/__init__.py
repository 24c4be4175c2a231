"""The language in which a fusion states the nodes that it looks for.

- `language`: the patterns themselves, which are plain data.
- `match`: what a pattern has found, by name.
- `matching`: compares a pattern with the nodes and edges of a graph.
- `conditions`: checks the attributes and shapes that the pattern states.
- `limits`: what no fusion may do, whatever its pattern is.
- `fusion`: makes a rewrite from a pattern and a function that builds the replacement.
- `overlaps`: makes rules from fusions, and decides between matches that overlap.
"""
