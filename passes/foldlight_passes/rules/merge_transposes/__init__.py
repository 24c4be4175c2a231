"""Merges Transposes, and moves them through other operators where that leaves fewer."""
