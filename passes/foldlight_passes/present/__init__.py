"""Turns the model and its history into the frozen data that the window shows."""
