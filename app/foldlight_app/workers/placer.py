"""Graphviz behind a time limit. A band that overruns it gets the simple layered placement."""

from __future__ import annotations

import threading
from typing import Protocol

from foldlight_passes.support.errors import Cancelled, FoldlightError
from foldlight_passes.support.process import Worker
from foldlight_viewer.layout.placement import Geometry, Structure

_SECONDS = 2  # for one band
_SECONDS_FOR_FIRST_BAND = 20  # Graphviz is still loading, perhaps from a cold disk
_SECONDS_TO_RESTART = 1


class DotApi(Protocol):
    """What can be asked of the Graphviz process. `dot_host.DotHost` implements it."""

    def place(self, structure: Structure) -> Geometry | None: ...


class DotPlacer:
    """Places bands in the Graphviz process, for any thread. Whoever makes it must close it."""

    def __init__(self) -> None:
        self._worker = Worker[DotApi]("foldlight_app.workers.dot_host", "Graphviz")
        self._worker.start()
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._seconds = _SECONDS_FOR_FIRST_BAND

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
            self._seconds = _SECONDS
            if self._worker.process is None:  # it was killed
                self._seconds += _SECONDS_TO_RESTART
            return geometry

    def close(self) -> None:
        self._closed.set()
        with self._lock:
            self._worker.close()
