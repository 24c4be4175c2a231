"""The open document, and the application's own state."""
