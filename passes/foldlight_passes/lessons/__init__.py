"""Lessons: a small model, and pages of text that each do something to it."""
