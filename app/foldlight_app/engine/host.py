"""The engine process: one request at a time, until the window goes away."""

from __future__ import annotations

import gc
import os
import queue
import shutil
import tempfile
import threading
import traceback
from typing import Any

from foldlight_app.engine.messages import CANCEL, Reply, Request, Unexpected
from foldlight_passes.child import connect
from foldlight_passes.errors import FoldlightError


def main() -> None:
    gc.set_threshold(200_000, 20, 100)  # a graph is many small objects that all stay
    requests: queue.SimpleQueue[Request] = queue.SimpleQueue()
    stop, working = threading.Event(), threading.Lock()
    scratch: list[str] = []

    def receive(message: Any) -> None:
        if isinstance(message, Request):
            stop.clear()
            requests.put(message)
        elif message == CANCEL:
            stop.set()
        else:
            scratch.append(message)
            tempfile.tempdir = message

    def closed() -> None:
        stop.set()
        working.acquire(timeout=1.5)  # lets a cancelled write remove its scratch file
        for folder in scratch:
            shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)

    send = connect(receive, closed)
    from foldlight_app.engine.service import Service  # slow, so the window is listened to first

    service = Service(send, stop)
    while True:
        request = requests.get()
        with working:
            try:
                send(Reply(service.handle(request)))
            except FoldlightError as error:
                send(Reply(error=error))
            except MemoryError:
                send(Reply(error=FoldlightError("There is not enough memory.")))
            except Exception as error:
                send(Reply(error=Unexpected(repr(error), traceback.format_exc())))


if __name__ == "__main__":
    main()
