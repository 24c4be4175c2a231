"""Judges whether two models give the same results, and finds the step or node that is to blame."""
