"""Whether files are still as they were. The window uses this too, so it imports no onnx."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from foldlight_passes.support.files import real_path, stamp


class Stamps(NamedTuple):
    """Some files, with the size and time that each had when it was read or written."""

    files: tuple[tuple[Path, tuple[int, int] | None], ...] = ()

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
