"""The process in which the Workspace lives, and the window's line to it."""
