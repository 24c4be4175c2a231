"""What the rules of several passes share."""
