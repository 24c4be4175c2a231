"""The pane under the graph that shows a fused group as loops, and what those measure."""
