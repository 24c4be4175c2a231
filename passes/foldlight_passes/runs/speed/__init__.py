"""Times models against each other, and tunes one by those times."""
