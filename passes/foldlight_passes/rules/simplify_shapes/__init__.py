"""Removes arithmetic on shapes: targets become constants, reshapes merge, and sizes are shared."""
