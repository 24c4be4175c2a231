"""The command that starts Foldlight's window from another program."""

from __future__ import annotations

import sys
from pathlib import Path


def own_command() -> list[str]:
    """It names this Python, so it needs no PATH. On Windows, pythonw.exe opens no console."""
    python = Path(sys.executable)
    windowed = python.with_name("pythonw.exe")
    if sys.platform == "win32" and windowed.exists():
        python = windowed
    return [str(python), "-P", "-m", "foldlight_app"]
