"""How long work reports its progress, and learns that it should stop."""

from __future__ import annotations

import threading
from collections.abc import Callable

from foldlight_passes.support.errors import Cancelled


class Monitor:
    """The line between long work and whoever waits for it. A workspace's parts share one."""

    def __init__(self) -> None:
        self.stop = threading.Event()  # set it from any thread to cancel the work in hand
        self.on_progress: Callable[[str], None] = lambda text: None

    def follow(self, other: Monitor) -> None:
        """From now on, report where the other reports, and stop when it is stopped."""
        self.stop = other.stop
        self.on_progress = other.on_progress

    def report(self, progress: str) -> None:
        self.on_progress(progress)

    def is_stopped(self) -> bool:
        return self.stop.is_set()

    def poll(self) -> None:
        """Raise Cancelled if the work should stop. Every long loop calls this."""
        if self.stop.is_set():
            raise Cancelled
