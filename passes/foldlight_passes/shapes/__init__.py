"""What is known about each value: its type, its shape and, if it is small, its elements."""
