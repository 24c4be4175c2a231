"""The pass simplify-slices."""
