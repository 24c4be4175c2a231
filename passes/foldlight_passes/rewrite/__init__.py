"""Edits, rules, the driver that applies them, and the history."""
