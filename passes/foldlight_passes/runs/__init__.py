"""Running a model, and judging whether steps have changed its results."""
