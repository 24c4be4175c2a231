"""The window's side of the engine. The queue is here, so that a command can pass the questions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

from PySide6.QtCore import QObject, Qt, Signal

from foldlight_app.engine.blame import running_rules
from foldlight_app.engine.link import Link
from foldlight_app.engine.messages import (
    CANCEL,
    Progress,
    Recorded,
    Reply,
    Request,
    Unexpected,
    Update,
)
from foldlight_passes.support.errors import Cancelled, FoldlightError

Then = Callable[[Any], object]
Failed = Callable[[FoldlightError], object]


class Urgency(IntEnum):
    COMMAND = 0  # the user asked, and sees progress
    QUESTION = 1
    IDLE = 2


@dataclass(eq=False)
class _Job:
    request: Request
    urgency: Urgency
    label: str  # for a question, its topic: a newer one on the same replaces it
    then: Then | None
    failed: Failed | None
    repeatable: bool = False  # it does not depend on what was done before it
    interrupted: bool = False
    stale: bool = False
    in_the_way: bool = False  # a question that held up a command until the user cancelled that


class Death(NamedTuple):
    """How an engine ended, and what it left undone."""

    cause: str
    request: str  # the name of the one in hand, if any
    was_command: bool  # that request was a command, not a question
    rules_file: Path | None  # whose code was running
    forced: bool  # the user had it killed
    unfinished: tuple[_Job, ...]  # the commands that can be repeated


class Engine(QObject):
    """Sends the engine one request at a time, and starts a new process if it dies."""

    updated = Signal(object)
    progressed = Signal(str)
    busy_changed = Signal()
    failed = Signal(object)
    recorded = Signal(object)
    died = Signal(object)
    _arrived = Signal(object, object)

    def __init__(self, link: Link) -> None:
        super().__init__()
        self._waiting: list[_Job] = []
        self._running: _Job | None = None
        self._arrived.connect(self._receive, Qt.ConnectionType.QueuedConnection)
        self.link: Link | None = None
        self._attach(link)

    def _attach(self, link: Link) -> None:
        self.link = link
        self._forced = False
        link.receive = lambda message: self._arrived.emit(link, [message])

    def close(self) -> None:
        link, self.link, self._waiting, self._running = self.link, None, [], None
        if link:
            link.close()

    @property
    def idle(self) -> bool:
        return self._running is None and not self._waiting

    @property
    def command(self) -> str:
        """The label of the command that the user is waiting for."""
        if self._running and self._running.in_the_way:
            return "Stopping"  # so that it can be forced to, if it never ends
        jobs = (self._running, *self._waiting)
        return next((job.label for job in jobs if job and job.urgency == Urgency.COMMAND), "")

    def do(
        self,
        label: str,
        name: str,
        *arguments: Any,
        then: Then | None = None,
        failed: Failed | None = None,
        repeatable: bool = False,
    ) -> None:
        """`repeatable` says that `repeat` may send it to the next engine, if this one dies."""
        request = Request(name, arguments)
        job = _Job(request, Urgency.COMMAND, label, then, failed or self.failed.emit, repeatable)
        # A key that is held down must not queue more than the engine can do.
        if sum(other.request == job.request for other in self._waiting) < 8:
            self._enqueue(job)

    def repeat(self, death: Death) -> None:
        for job in death.unfinished:
            self._enqueue(job)

    def ask(
        self,
        topic: str,
        name: str,
        *arguments: Any,
        then: Then,
        failed: Failed | None = None,
        idle: bool = False,
    ) -> None:
        """Replaces the question on this very topic, if one is still open."""
        self._drop_questions(lambda other: other == topic)
        self._enqueue(
            _Job(
                Request(name, arguments),
                Urgency.IDLE if idle else Urgency.QUESTION,
                topic,
                then,
                failed,
            )
        )

    def forget(self, topic: str) -> None:
        """Drop the questions on this topic and those under it: "model" covers "model why"."""
        self._drop_questions(lambda other: other == topic or other.startswith(f"{topic} "))

    def _drop_questions(self, is_dropped: Callable[[str], bool]) -> None:
        for job in (self._running, *self._waiting):
            if job and job.urgency != Urgency.COMMAND and is_dropped(job.label):
                job.stale = True
        self._waiting = [job for job in self._waiting if not job.stale]

    def cancel(self) -> None:
        """Cancel the commands. Questions are still answered, since panels wait for them."""
        dropped = [job for job in self._waiting if job.urgency == Urgency.COMMAND]
        self._waiting = [job for job in self._waiting if job not in dropped]
        running = self._running
        if self.link and running and running.urgency == Urgency.COMMAND:
            self.link.process.send(CANCEL)
        elif running and dropped:
            running.in_the_way = True
        for job in dropped:
            self._finish(job, Reply(error=Cancelled()))
        self.busy_changed.emit()

    def kill(self) -> None:
        """For work that does not heed `cancel`."""
        if self.link:
            self._forced = True
            self.link.process.stop()

    def _enqueue(self, job: _Job) -> None:
        self._waiting.append(job)
        running = self._running
        if self.link and running and job.urgency < running.urgency and not running.interrupted:
            running.interrupted = True
            self.link.process.send(CANCEL)
        self._next()

    def _next(self) -> None:
        if self.link and self._running is None and self._waiting:
            self._running = min(self._waiting, key=lambda job: job.urgency)
            self._waiting.remove(self._running)
            self.link.process.send(self._running.request)
        self.busy_changed.emit()

    def _receive(self, link: Link, wrapped: list[Any]) -> None:
        message, job = wrapped[0], self._running
        if link is not self.link:
            return
        if isinstance(message, Update):
            self.updated.emit(message)
        elif isinstance(message, Progress):
            if job and job.urgency == Urgency.COMMAND:
                self.progressed.emit(message.text)
        elif isinstance(message, Recorded):
            self.recorded.emit(message)
        elif isinstance(message, Reply) and job:
            self._running = None
            if message.error:
                self.busy_changed.emit()  # the answer to an error may be a dialog that stays
            try:
                self._finish(job, message)
            finally:
                self._next()
        else:
            self._replace(link, str(message))

    def _replace(self, dead: Link, cause: str) -> None:
        jobs = (self._running, *self._waiting)
        death = Death(
            cause="Force Stop" if self._forced else cause,
            request=self._running.request.name if self._running else "",
            was_command=bool(self._running and self._running.urgency == Urgency.COMMAND),
            rules_file=running_rules(dead.scratch),
            forced=self._forced,
            unfinished=tuple(job for job in jobs if job and job.repeatable),
        )
        self._waiting = []
        self._running = None
        self._attach(dead.successor())
        self.died.emit(death)
        self.busy_changed.emit()

    def _finish(self, job: _Job, reply: Reply) -> None:
        if job.stale:
            return
        if reply.error is None:
            if job.then:
                job.then(reply.value)
        elif job.interrupted and isinstance(reply.error, Cancelled):
            job.interrupted = False
            job.in_the_way = False
            self._waiting.insert(0, job)
        elif isinstance(reply.error, Unexpected):
            self.failed.emit(reply.error)
        elif job.failed:
            job.failed(reply.error)
