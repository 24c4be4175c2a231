"""Runs the window's own long work, such as layout, on another thread."""

from __future__ import annotations

import threading
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal

from foldlight_app.engine.messages import Unexpected
from foldlight_passes.support.errors import Cancelled, FoldlightError

T = TypeVar("T")


class Background(QObject):
    """A thread that runs one job at a time. The widget that needs the results owns it.

    Of the jobs that wait, only the newest is run. Results arrive on the window's thread.
    """

    failed = Signal(object)  # a FoldlightError
    busy_changed = Signal()
    _posted = Signal(object)  # a function to call on the window's thread

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.busy = False
        self._pool = ThreadPoolExecutor(1)
        self._waiting: Callable[[], None] | None = None
        self._stop = threading.Event()
        self._closed = False
        self._posted.connect(self._call, Qt.ConnectionType.QueuedConnection)

    def start(self, job: Callable[[], T], then: Callable[[T], object]) -> None:
        """Run `job` once the thread is free, and give its result to `then`."""
        self._waiting = partial(self._run, job, then)
        if not self.busy:
            self._start_next()

    def cancel(self) -> None:
        """Drop the job that waits. The one that runs stops when it next calls `poll`."""
        self._waiting = None
        self._stop.set()

    def close(self) -> None:
        self._closed = True
        self.cancel()
        self._pool.shutdown()

    # For the job, on its thread

    def is_cancelled(self) -> bool:
        return self._stop.is_set()

    def poll(self) -> None:
        if self.is_cancelled():
            raise Cancelled

    def report(self, receiver: Callable[[T], object], value: T) -> None:
        """Give an early result to `receiver` on the window's thread. It also polls."""
        self.poll()
        self._posted.emit(partial(receiver, value))

    def _run(self, job: Callable[[], T], then: Callable[[T], object]) -> None:
        try:
            result = job()
        except FoldlightError as error:
            self._posted.emit(partial(self._finish, self.failed.emit, error))
        except Exception as error:
            fault = Unexpected(repr(error), traceback.format_exc())
            self._posted.emit(partial(self._finish, self.failed.emit, fault))
        else:
            self._posted.emit(partial(self._finish, then, result))

    # On the window's thread

    def _call(self, function: Callable[[], object]) -> None:
        if not self._closed:
            function()

    def _finish(self, receiver: Callable[[Any], object], result: object) -> None:
        try:
            receiver(result)
        finally:
            self._start_next()

    def _start_next(self) -> None:
        job = None if self._closed else self._waiting
        self._waiting = None
        self.busy = job is not None
        if job:
            self._stop.clear()
            self._pool.submit(job)
        self.busy_changed.emit()
