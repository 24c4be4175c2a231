"""Temporary folders, and the removal of those that killed runs left behind.

Each folder holds a marker file, which its owner keeps locked. A marker that can be locked has
lost its owner. Process numbers would not tell: they are reused, and differ between containers.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import sys
import tempfile
import weakref
from pathlib import Path
from typing import BinaryIO

from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.locks import lock

_PREFIX = "foldlight-"
_MARKER = ".owner"
_SIGNATURE = b"A temporary folder of Foldlight. It is in use while this file is locked.\n"


class Scratch:
    """A private temporary folder at `path`, in `parent` or else in the system's usual place.

    Whoever makes it owns it and must keep this object. The folder goes on `close()`, at the end
    of a `with` block (which gives the path), when the object is collected, when Python exits,
    or at the next `remove_abandoned()` after the process was killed.
    """

    def __init__(self, parent: Path | None = None) -> None:
        try:
            self.path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
            marker = (self.path / _MARKER).open("wb", buffering=0)
            self._remove = weakref.finalize(self, _remove, self.path, marker)
            lock(marker.fileno(), wait=True)
            marker.write(_SIGNATURE)  # only now, so that no other run finds it signed and free
        except OSError as error:
            place = parent or tempfile.tempdir or "the usual places"
            raise FoldlightError(
                f"Cannot make a temporary folder in {place}: {error.strerror}."
            ) from error

    def close(self) -> None:
        """Remove the folder with all that is in it. Closing twice does no harm."""
        self._remove()

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *_: object) -> None:
        self.close()


def _remove(folder: Path, marker: BinaryIO) -> None:
    marker.close()  # Windows cannot remove an open file
    shutil.rmtree(folder, ignore_errors=True)


def remove_abandoned(parent: Path | None = None) -> None:
    """Remove this user's `Scratch` folders whose process has died. It never raises."""
    with contextlib.suppress(OSError):
        for folder in Path(parent or tempfile.gettempdir()).glob(f"{_PREFIX}*"):
            if _is_abandoned(folder):
                shutil.rmtree(folder, ignore_errors=True)


def _is_abandoned(folder: Path) -> bool:
    marker = folder / _MARKER
    try:
        if sys.platform != "win32" and folder.lstat().st_uid != os.getuid():
            return False
        if folder.is_symlink() or not marker.is_file():
            return False
        with marker.open("r+b") as file:
            lock(file.fileno(), wait=False)
            return file.read(len(_SIGNATURE)) == _SIGNATURE
    except OSError:
        return False
