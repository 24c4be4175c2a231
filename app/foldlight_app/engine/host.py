"""The engine process: one request at a time, until the window goes away."""

from __future__ import annotations

import gc
import os
import queue
import shutil
import tempfile
import threading
import traceback
from collections.abc import Callable
from pathlib import Path

from foldlight_app.engine.messages import CANCEL, Reply, Unexpected
from foldlight_app.engine.rule_note import RuleNote
from foldlight_passes.support.calls import Call
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.process import Receive, connect

_SECONDS_TO_STOP = 1.5


class _Inbox:
    """Takes the window's messages, on the thread that reads them. The main thread works."""

    def __init__(self) -> None:
        self.requests: queue.SimpleQueue[Call] = queue.SimpleQueue()
        self.stop = threading.Event()
        self.working = threading.Lock()  # held while a request is handled
        self.folder: Path | None = None  # for temporary files; it comes before any request

    def receive(self, message: Call | Path | str) -> None:
        if isinstance(message, Call):
            self.stop.clear()
            self.requests.put(message)
        elif message == CANCEL:
            self.stop.set()
        elif isinstance(message, Path):
            self.folder = message
            tempfile.tempdir = str(message)

    def window_is_gone(self) -> None:
        self.stop.set()
        self.working.acquire(timeout=_SECONDS_TO_STOP)  # lets a cancelled write tidy up
        if self.folder:
            shutil.rmtree(self.folder, ignore_errors=True)
        os._exit(0)


def _answer(request: Call, handle: Callable[[Call], object], send: Receive) -> None:
    try:
        send(Reply(handle(request)))
    except FoldlightError as error:
        send(Reply(error=error))
    except MemoryError:
        send(Reply(error=FoldlightError("There is not enough memory.")))
    except Exception as error:
        send(Reply(error=Unexpected(repr(error), traceback.format_exc())))


def main() -> None:
    gc.set_threshold(200_000, 20, 100)  # a graph is many small objects that all stay
    inbox = _Inbox()
    send = connect(inbox.receive, inbox.window_is_gone)
    from foldlight_app.engine.service import Service  # slow, so the window is listened to first

    gc.freeze()  # collecting a closed model then need not look at the modules
    request = inbox.requests.get()
    assert inbox.folder is not None
    service = Service(send, inbox.stop, RuleNote(inbox.folder))
    while True:
        with inbox.working:
            _answer(request, service.handle, send)
        service.release_closed()
        request = inbox.requests.get()


if __name__ == "__main__":
    main()
