"""A long-lived child process that can be killed without harm, and that dies with its parent.

It is a plain `python -m`, not `multiprocessing`, so scripts need no `__main__` guard. Messages are
pickles on the child's standard streams, and never come from anywhere else.
"""

from __future__ import annotations

import contextlib
import faulthandler
import logging
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import IO, Any, Generic, NamedTuple, TypeVar

from foldlight_passes.support.calls import Call, record_call
from foldlight_passes.support.errors import Cancelled, FoldlightError
from foldlight_passes.support.log import logger

Receive = Callable[[Any], None]
Api = TypeVar("Api")
T = TypeVar("T")

# onnxruntime's official builds send telemetry unless this is set before they are imported.
NO_TELEMETRY = {"ORT_DISABLE_TELEMETRY": "1"}
NO_CONSOLE: int = getattr(subprocess, "CREATE_NO_WINDOW", 0)  # the flags of a child on Windows
_LONGEST_LINE = 4000


def environment() -> dict[str, str]:
    """The environment for any process that we start. What the user has set stays."""
    return NO_TELEMETRY | dict(os.environ)


def _debugging() -> bool:
    return bool(os.environ.get("FOLDLIGHT_DEBUG"))


class ChildDied(FoldlightError):
    """A child process ended while it was needed."""


class TimedOut(FoldlightError):
    """A call to a child process took too long, and the process was killed."""


class Exit(NamedTuple):
    """The last message of a child process: how it ended."""

    code: int  # negative for a signal

    @property
    def _signal(self) -> signal.Signals | None:
        if -self.code in signal.Signals.__members__.values():
            return signal.Signals(-self.code)
        return None

    @property
    def was_killed(self) -> bool:
        """Whether it ended as a process does when the system runs out of memory."""
        return self._signal is not None and self._signal.name == "SIGKILL"

    def __str__(self) -> str:
        if self._signal is None:
            return f"exit code {self.code}"
        return f"signal {self._signal.name}"


def _pump(stream: IO[bytes], receive: Receive) -> None:
    with contextlib.suppress(EOFError, OSError, ValueError, pickle.UnpicklingError):
        while True:
            receive(pickle.load(stream))


def _write(stream: IO[bytes], message: Any) -> None:
    pickle.dump(message, stream, pickle.HIGHEST_PROTOCOL)
    stream.flush()


class Process:
    """One child process. Whoever starts it must stop it.

    `receive` gets each of its messages, on a thread of its own, and at the end an Exit.
    """

    def __init__(self, module: str, receive: Receive, python: str = sys.executable) -> None:
        self._popen = subprocess.Popen(
            [python, "-P", "-m", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment(),
            creationflags=NO_CONSOLE,
        )
        self.pid = self._popen.pid
        self._name = f"{module} [{self.pid}]"
        self._stopped = False
        self._listener = threading.Thread(target=self._log_stderr, daemon=True)
        self._listener.start()
        self._reader = threading.Thread(target=self._read, args=(receive,), daemon=True)
        self._reader.start()

    def _log_stderr(self) -> None:
        assert self._popen.stderr is not None
        with self._popen.stderr as stream:
            while data := stream.readline(_LONGEST_LINE):
                line = data.decode(errors="replace").rstrip()
                logger.info("%s: %s", self._name, line)
                if _debugging():
                    with contextlib.suppress(OSError):
                        print(line, file=sys.stderr)

    def _read(self, receive: Receive) -> None:
        assert self._popen.stdout is not None
        with self._popen.stdout as stream:
            _pump(stream, receive)
        ending = Exit(self._popen.wait())
        self._listener.join(1)  # so that its last words come before its death in the log
        if not self._stopped:
            logger.warning("%s died: %s", self._name, ending)
        receive(ending)

    def send(self, message: Any) -> None:
        assert self._popen.stdin is not None
        with contextlib.suppress(OSError, ValueError):  # the reader reports the death
            _write(self._popen.stdin, message)

    def stop(self, patience: float = 0) -> None:
        """End the process. It gets `patience` seconds to do so by itself."""
        assert self._popen.stdin is not None
        self._stopped = True
        if not patience:
            self._popen.kill()
        with contextlib.suppress(OSError, ValueError):
            self._popen.stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._popen.wait(patience)
        self._popen.kill()
        self._reader.join(5)


class Worker(Generic[Api]):
    """A child process whose module `serve`s an object of the type `Api`.

    It starts when it is first needed, and again after a crash, which so costs only one result.
    """

    def __init__(self, module: str, title: str) -> None:
        self._module = module
        self._title = title  # what messages call it
        self._replies: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self.process: Process | None = None

    def start(self) -> Process:
        if self.process is not None and not self._replies.empty():  # it died while idle
            self.close()
        if self.process is None:
            self._replies = queue.SimpleQueue()
            self.process = Process(self._module, self._replies.put)
        return self.process

    def call(
        self,
        use: Callable[[Api], T],
        *,
        seconds: float = float("inf"),
        cancelled: Callable[[], bool] = lambda: False,
    ) -> T:
        """Make the call that `use` makes, in the child. A timeout or a cancel kills the child."""
        call = record_call(use)
        self.start().send(call)
        deadline = time.monotonic() + seconds
        try:
            while True:
                with contextlib.suppress(queue.Empty):
                    reply = self._replies.get(timeout=0.02)
                    break
                if cancelled():
                    raise Cancelled
                if time.monotonic() > deadline:
                    raise TimedOut(f"{self._title} did not finish in {seconds:g} s.")
            if isinstance(reply, Exit):
                hint = " The system may have run out of memory." if reply.was_killed else ""
                raise ChildDied(f"{self._title} crashed ({reply}).{hint}")
        except BaseException:
            self.close()
            raise
        if isinstance(reply, FoldlightError):
            raise reply
        result: T = reply
        return result

    def take_over(self, other: Worker[Api]) -> None:
        """Use the other's process, which has already started."""
        self.close()
        self.process = other.process
        self._replies = other._replies
        other.process = None

    def close(self) -> None:
        process = self.process
        self.process = None
        if process is not None:
            process.stop()


def connect(receive: Receive, closed: Callable[[], None]) -> Receive:
    """In the child: start reading the parent's messages, and return the way to answer."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the parent's to handle
    incoming = os.fdopen(os.dup(0), "rb")
    outgoing = os.fdopen(os.dup(1), "wb")
    # Nothing else may touch the pipe: on Windows a library that did would hang while we read.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    # What rules and libraries print must get into neither the messages nor the log.
    os.dup2(2 if _debugging() else os.open(os.devnull, os.O_WRONLY), 1)
    logger.addHandler(logging.StreamHandler())  # the parent logs what comes on stderr
    logger.setLevel(logging.INFO)
    faulthandler.enable()  # so the log says where a crash happened
    lock = threading.Lock()

    def read() -> None:
        _pump(incoming, receive)
        closed()

    def send(message: Any) -> None:
        with lock, contextlib.suppress(OSError):
            _write(outgoing, message)

    threading.Thread(target=read, daemon=True).start()
    return send


def serve(api: object) -> None:
    """In the child: run the calls of the parent's Worker on this object, until the parent goes."""
    requests: queue.SimpleQueue[Call] = queue.SimpleQueue()
    send = connect(requests.put, lambda: os._exit(0))
    while True:
        call = requests.get()
        try:
            send(call.run_on(api))
        except MemoryError:
            send(FoldlightError("There is not enough memory."))
        except Exception as error:
            send(FoldlightError(str(error)))
        del call  # its arguments may be large
