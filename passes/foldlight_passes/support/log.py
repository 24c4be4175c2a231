"""The log file that a bug report can attach.

Write to it with `logger`, as in `logger.error("Unexpected error", exc_info=error)`. Never log the
data of a tensor. The command line and the window call `start`; a child process's records reach
the file through its parent. A script that imports Foldlight writes no file.
"""

from __future__ import annotations

import contextlib
import logging
import os
import platform
import re
import shlex
import sys
from collections.abc import Sequence
from logging.handlers import RotatingFileHandler
from pathlib import Path

logger = logging.getLogger("foldlight")
logger.addHandler(logging.NullHandler())

MAX_BYTES = 1 << 19  # of the file, and of the one older file that is kept beside it
_LONGEST_RECORD = 20_000
_PACKAGES = ("foldlight", "onnx", "onnxruntime", "numpy", "protobuf", "pyside6_essentials")


def home() -> Path:
    """The folder of the settings, the recovery files and the log. It may not exist yet."""
    if chosen := os.environ.get("FOLDLIGHT_HOME"):
        return Path(chosen)
    # The same places as Qt's GenericConfigLocation.
    if sys.platform == "win32":
        usual = os.environ.get("LOCALAPPDATA") or "~/AppData/Local"
    elif sys.platform == "darwin":
        usual = "~/Library/Preferences"
    else:
        usual = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
    return Path(os.path.expanduser(usual), "foldlight")  # noqa: PTH111 (Path's raises with no home)


def log_path() -> Path:
    """Where the log is written."""
    return home() / "foldlight.log"


class _LogFile(RotatingFileHandler):
    """The file's handler. Other runs write and rotate it too, so it is opened for each record."""

    def format(self, record: logging.LogRecord) -> str:
        text = super().format(record)
        if len(text) <= _LONGEST_RECORD:
            return text
        half = _LONGEST_RECORD // 2
        return f"{text[:half]} [...] {text[-half:]}"

    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(OSError):
            path = Path(self.baseFilename)
            if path.exists() and not path.is_file():  # opening a pipe would hang
                return
            path.parent.mkdir(parents=True, exist_ok=True)
            super().emit(record)
            self.close()
            path.chmod(0o600)  # it names the user's files

    def handleError(self, record: logging.LogRecord) -> None:
        """A log that cannot be written must not disturb the work."""


def start(arguments: Sequence[str]) -> None:
    """Send the records to `log_path()`, and note the command. It never raises."""
    handler = _LogFile(
        log_path(),
        maxBytes=MAX_BYTES,
        backupCount=1,
        encoding="utf-8",
        errors="backslashreplace",
        delay=True,
    )
    handler.setFormatter(logging.Formatter("%(asctime)s [%(process)d] %(levelname)s %(message)s"))
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)
    logger.propagate = False
    logger.info("Started: foldlight %s", shlex.join(map(_without_value, arguments)))


def _without_value(argument: str) -> str:
    """The VALUE of a NAME=VALUE may be the data of a tensor."""
    return re.sub(r"^((?:--[\w-]+=)?+[^=]*=).*", r"\1...", argument, flags=re.DOTALL)


def note_versions() -> None:
    """Log the versions of Python, the system and the main packages."""
    from importlib import metadata  # slow to import, and child processes do not need it

    found = [f"Python {platform.python_version()}", f"{platform.system()} {platform.release()}"]
    for package in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            found.append(f"{package} {metadata.version(package)}")
    logger.info("Versions: %s", ", ".join(found))
