"""Converting PyTorch files, with the user's own Python. PyTorch is no dependency of ours."""
