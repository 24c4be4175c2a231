"""Why a node stays, what would change that, and where it came from."""
