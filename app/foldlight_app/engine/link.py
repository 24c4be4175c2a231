"""The engine's process. It needs no Qt, so it can start while Qt is still loading."""

from __future__ import annotations

import shutil
import tempfile
from typing import Any

from foldlight_passes.child import Process, Receive


class Link:
    def __init__(self) -> None:
        self.receive: Receive = lambda message: None
        # Ours to remove, since an engine that is killed cannot.
        self.scratch = tempfile.mkdtemp(prefix="foldlight-")
        self.process = Process("foldlight_app.engine.host", self._deliver)
        self.process.send(self.scratch)

    def _deliver(self, message: Any) -> None:
        self.receive(message)

    def close(self) -> None:
        self.receive = lambda message: None
        self.process.stop(patience=2)
        shutil.rmtree(self.scratch, ignore_errors=True)
