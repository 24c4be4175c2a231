"""The pass simplify-shapes."""
