"""Whether files are still as they were. The window uses this too, so it imports no onnx."""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from foldlight_passes.support.files import real_path

Stamp = tuple[int, int]  # the size of a file, and the time of its last change


def stamp(path: Path) -> Stamp | None:
    """Give None for a file that is not there."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


class Fingerprint:
    """The SHA-256 of a file as it was when this was made. It is computed on first use."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._digest = ""
        self._stamp = stamp(path)

    def digest(self) -> str:
        if not self._digest:
            self._digest = "changed before it was read"
            if stamp(self.path) == self._stamp and self.path.is_file():  # a pipe would hang
                with contextlib.suppress(OSError), self.path.open("rb") as file:
                    self._digest = hashlib.file_digest(file, "sha256").hexdigest()
        return self._digest


class Stamps(NamedTuple):
    """Some files, with the size and time that each had when it was read or written."""

    files: tuple[tuple[Path, Stamp | None], ...] = ()

    @classmethod
    def of(cls, paths: Iterable[Path]) -> Stamps:
        return cls(tuple((real_path(path), stamp(path)) for path in paths))

    def joined(self, other: Stamps) -> Stamps:
        return Stamps(self.files + other.files)

    @property
    def unchanged(self) -> bool:
        """Whether all of them are still on the disk as they were."""
        return all(stamp(path) == known for path, known in self.files)


class Holders(NamedTuple):
    """The files that hold the work. It is plain data, so the window can look at them itself."""

    original: Stamps = Stamps()
    copies: tuple[Stamps, ...] = (Stamps(),)  # any one is enough; with no steps, no file is needed

    @property
    def hold_the_work(self) -> bool:
        return any(copy.unchanged for copy in self.copies)
