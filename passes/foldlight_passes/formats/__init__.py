"""Reading and writing files: models, their weights, and histories."""
