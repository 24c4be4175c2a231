"""Taking steps on a model, and undoing, saving and replaying them."""
