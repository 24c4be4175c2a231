"""Tells whose code the engine was running when it died.

A process that crashes has no last words, so the engine keeps a note in a file: while a user's
rules file or one of its rules runs, the note names that file. The window reads it after a death.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
_NAME = "running-rules"
_END = b"\0"


class RuleNote:
    """The engine's side of the note, which lies in its temporary folder."""

    def __init__(self, folder: Path) -> None:
        self._file = (folder / _NAME).open("wb", buffering=0)

    def run(self, rules_file: Path, function: Callable[..., T], *arguments: object) -> T:
        """Call a function that runs code of this file."""
        self._write(os.fsencode(rules_file) + _END)
        try:
            return function(*arguments)
        finally:
            self._write(_END)

    def _write(self, data: bytes) -> None:
        with contextlib.suppress(OSError):  # on a full disk the death merely has no name
            self._file.seek(0)
            self._file.write(data)

    def close(self) -> None:
        self._file.close()


def clear(folder: Path) -> None:
    with contextlib.suppress(OSError):
        os.truncate(folder / _NAME, 0)


def running_rules(folder: Path) -> Path | None:
    """The rules file whose code was running in the engine that had this folder."""
    try:
        name = (folder / _NAME).read_bytes().partition(_END)[0]
    except OSError:
        return None
    return Path(os.fsdecode(name)) if name else None
