"""The inputs of a run: those that the user gives, and those that are generated."""
