"""The engine's process. It needs no Qt, so it can start while Qt is still loading."""

from __future__ import annotations

from typing import Any

from foldlight_passes.child import Process, Receive
from foldlight_passes.scratch import Scratch


class Link:
    """One engine process and its temporary folder, which a killed engine could not remove."""

    def __init__(self) -> None:
        self.receive: Receive = lambda message: None
        self._scratch = Scratch()
        self.scratch = self._scratch.path
        self.process = Process("foldlight_app.engine.host", self._deliver)
        self.process.send(self.scratch)

    def _deliver(self, message: Any) -> None:
        self.receive(message)

    def close(self) -> None:
        self.receive = lambda message: None
        self.process.stop(patience=2)
        self._scratch.close()
