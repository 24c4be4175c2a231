"""Graphviz behind a time limit. A band that overruns it gets the simple layered placement."""

from __future__ import annotations

import threading
from typing import Protocol

from foldlight_passes.support.errors import Cancelled, FoldlightError
from foldlight_passes.support.process import Worker
from foldlight_viewer.layout.geometry import Geometry, Structure

_SECONDS, _SECONDS_TO_START = 2, 20


class DotApi(Protocol):
    """What can be asked of the Graphviz process. `dot_host.DotHost` implements it."""

    def place(self, structure: Structure) -> Geometry | None: ...


class DotPlacer:
    def __init__(self) -> None:
        self._worker = Worker[DotApi]("foldlight_app.workers.dot_host", "Graphviz")
        self._worker.start()
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._seconds = _SECONDS_TO_START

    def __call__(self, structure: Structure) -> Geometry | None:
        with self._lock:
            if self._closed.is_set():
                raise Cancelled
            try:
                geometry = self._worker.call(
                    lambda host: host.place(structure),
                    seconds=self._seconds,
                    cancelled=self._closed.is_set,
                )
            except FoldlightError:
                geometry = None
            self._seconds = _SECONDS if self._worker.process else _SECONDS + 1
            return geometry

    def close(self) -> None:
        self._closed.set()
        with self._lock:
            self._worker.close()
