"""Lays out and draws frozen views of a model. Nothing in it is public."""

__all__: list[str] = []
