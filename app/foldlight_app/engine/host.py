"""The engine process: one request at a time, until the window goes away."""

from __future__ import annotations

import gc
import os
import queue
import shutil
import tempfile
import threading
import traceback
from pathlib import Path
from typing import Any

from foldlight_app.engine.blame import RuleNote
from foldlight_app.engine.messages import CANCEL, Reply, Unexpected
from foldlight_passes.support.calls import Call
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.process import connect


def main() -> None:
    gc.set_threshold(200_000, 20, 100)  # a graph is many small objects that all stay
    requests: queue.SimpleQueue[Call] = queue.SimpleQueue()
    stop = threading.Event()
    working = threading.Lock()
    scratch: list[Path] = []

    def receive(message: Any) -> None:
        if isinstance(message, Call):
            stop.clear()
            requests.put(message)
        elif message == CANCEL:
            stop.set()
        else:  # the first message: the folder for temporary files
            scratch.append(message)
            tempfile.tempdir = str(message)

    def closed() -> None:
        stop.set()
        working.acquire(timeout=1.5)  # lets a cancelled write remove its scratch file
        for folder in scratch:
            shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)

    send = connect(receive, closed)
    from foldlight_app.engine.service import Service  # slow, so the window is listened to first

    gc.freeze()  # collecting a closed model then need not look at the modules
    request = requests.get()  # the folder was sent before it
    service = Service(send, stop, RuleNote(scratch[0]))
    while True:
        with working:
            try:
                send(Reply(service.handle(request)))
            except FoldlightError as error:
                send(Reply(error=error))
            except MemoryError:
                send(Reply(error=FoldlightError("There is not enough memory.")))
            except Exception as error:
                send(Reply(error=Unexpected(repr(error), traceback.format_exc())))
        service.release_closed()
        request = requests.get()


if __name__ == "__main__":
    main()
