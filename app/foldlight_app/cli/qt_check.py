"""Qt aborts the process when it finds no display or lacks a library. This finds out first."""

from __future__ import annotations

import ctypes
import os
import re
import socket
import sys
from pathlib import Path

from foldlight_passes.support.errors import FoldlightError
from foldlight_resources import ROOT

_ADVICE = "Use a desktop, `ssh -X` or `xvfb-run`; or draw to a file with `foldlight render`."


def _missing_library(error: Exception) -> FoldlightError:
    packages = " ".join((ROOT / "debian-packages.txt").read_text(encoding="utf-8").split())
    return FoldlightError(
        f"Qt cannot start: {error}. On Debian or Ubuntu, run: sudo apt-get install {packages}"
    )


def _answers(display: str) -> bool:
    """Whether a local X server listens there. One on another host is left to Qt."""
    local = re.fullmatch(r"(?:unix)?:(\d+)(?:\.\d+)?", display)
    if local is None:
        return True
    for prefix in ("", "\0"):  # a socket in the file system, or an abstract one
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(f"{prefix}/tmp/.X11-unix/X{local[1]}") == 0:
                return True
    return False


def require_qt() -> None:
    """Raise FoldlightError unless Qt can start."""
    try:
        import PySide6.QtGui
    except ImportError as error:
        raise _missing_library(error) from error
    platform = os.environ.get("QT_QPA_PLATFORM", "")
    if sys.platform != "linux" or platform not in ("", "xcb"):
        return
    if os.environ.get("WAYLAND_DISPLAY") and not platform:
        return
    display = os.environ.get("DISPLAY")
    if not display:
        raise FoldlightError(f"There is no display to open a window on. {_ADVICE}")
    if not _answers(display):
        raise FoldlightError(f"The display {display} does not answer. {_ADVICE}")
    plugin = Path(PySide6.__file__).parent / "Qt" / "plugins" / "platforms" / "libqxcb.so"
    try:
        if plugin.exists():
            ctypes.CDLL(str(plugin))
    except OSError as error:
        raise _missing_library(error) from error
