"""Work of the window's own that is too long for its thread, such as layout."""

from __future__ import annotations

import threading
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal

from foldlight_app.engine.messages import Unexpected
from foldlight_passes.support.errors import Cancelled, FoldlightError

Report = Callable[[Any], None]


class Background(QObject):
    """One job at a time. Of those that wait, only the newest is done."""

    failed = Signal(object)
    busy_changed = Signal()
    _delivered = Signal(list)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._pool = ThreadPoolExecutor(1)
        self._next: Callable[[], None] | None = None
        self._stop = threading.Event()
        self._closed = False
        self.busy = False
        self._delivered.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def start(
        self, job: Callable[[Report], Any], then: Report, meanwhile: Report | None = None
    ) -> None:
        """The job may report to `meanwhile` as it goes; that is also where it is cancelled."""

        def report(value: Any) -> None:
            self.poll()
            if meanwhile:
                self._delivered.emit([lambda: meanwhile(value)])

        def run() -> None:
            try:
                value = job(report)
                self._delivered.emit([lambda: self._finish(then, value)])
            except Exception as error:
                known = (
                    error
                    if isinstance(error, FoldlightError)
                    else Unexpected(repr(error), traceback.format_exc())
                )
                self._delivered.emit([lambda: self._finish(self.failed.emit, known)])

        self._next = run
        if not self.busy:
            self._advance()

    def is_cancelled(self) -> bool:
        return self._stop.is_set()

    def poll(self) -> None:
        if self.is_cancelled():
            raise Cancelled

    def _deliver(self, calls: list[Callable[[], None]]) -> None:
        if not self._closed:
            calls[0]()

    def _finish(self, receiver: Report, value: Any) -> None:
        try:
            receiver(value)
        finally:
            self._advance()

    def _advance(self) -> None:
        run, self._next = self._next, None
        self.busy = run is not None and not self._closed
        if run and self.busy:
            self._stop.clear()
            self._pool.submit(run)
        self.busy_changed.emit()

    def cancel(self) -> None:
        self._next = None
        self._stop.set()

    def close(self) -> None:
        self._closed = True
        self.cancel()
        self._pool.shutdown()
