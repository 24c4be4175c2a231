"""Removes nodes that pass their input on unchanged."""
