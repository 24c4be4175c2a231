"""Locks on open files. The system releases them when their process ends, however it ends."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

if sys.platform == "win32":
    import msvcrt

    def lock(descriptor: int, wait: bool) -> None:
        """Hold the file until it is closed. Raises OSError if it is held and `wait` is false."""
        msvcrt.locking(descriptor, msvcrt.LK_LOCK if wait else msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    def lock(descriptor: int, wait: bool) -> None:
        """Hold the file until it is closed. Raises OSError if it is held and `wait` is false."""
        fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Wait until no other thread or process is in such a block for this path.

    The lock is a hidden file beside it, which the holder removes. So a waiter may get the lock of
    a file that is gone, and then starts again.
    """
    name = path.with_name(f".{path.name[:50]}.lock")
    while True:
        with name.open("ab") as file:
            lock(file.fileno(), wait=True)
            if not _is_still_named(file.fileno(), name):
                continue
            try:
                yield
            finally:
                with contextlib.suppress(OSError):  # Windows cannot remove an open file
                    name.unlink()
            return


def _is_still_named(descriptor: int, name: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), name.stat())
    except FileNotFoundError:
        return False
