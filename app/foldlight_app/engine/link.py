"""The engine's process. It needs no Qt, so it can start while Qt is still loading."""

from __future__ import annotations

from typing import Any

from foldlight_app.engine import rule_note
from foldlight_passes.support import scratch
from foldlight_passes.support.process import Process, Receive


class EngineLink:
    """One engine process and its temporary folder, which a killed engine could not remove."""

    def __init__(self, folder: scratch.Scratch | None = None) -> None:
        self.receive: Receive = lambda message: None
        self._scratch = folder or scratch.Scratch()
        self.scratch = self._scratch.path
        self.process = Process("foldlight_app.engine.host", self._deliver)
        self.process.send(self.scratch)

    def _deliver(self, message: Any) -> None:
        self.receive(message)

    def successor(self) -> EngineLink:
        """A new engine in place of this dead one. It keeps the folder: the disk may be full."""
        self.process.stop()
        scratch.remove_abandoned(self.scratch)
        rule_note.clear(self.scratch)
        return EngineLink(self._scratch)

    def close(self) -> None:
        self.receive = lambda message: None
        self.process.stop(patience=2)
        self._scratch.close()
