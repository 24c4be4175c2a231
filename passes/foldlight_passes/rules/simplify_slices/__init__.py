"""Removes Slices, Splits and Concats that undo each other."""
