"""Locks on open files. The system releases them when their process ends, however it ends."""

from __future__ import annotations

import sys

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
