"""The command line."""

from foldlight_app.cli.program import main

__all__ = ["main"]
