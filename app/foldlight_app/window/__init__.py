"""The main window, which builds all the parts and connects them, and its frame."""
