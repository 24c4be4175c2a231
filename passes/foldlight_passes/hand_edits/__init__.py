"""Carries out the changes that users make by hand. Nothing here runs the model."""
