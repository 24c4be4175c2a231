"""The window's side of the engine: a queue of requests, of which one runs at a time.

A *command* is what the user asked for: it shows progress and can be cancelled. A *query* is what a
panel asks by itself. A command cancels the query that is running, and that query is sent again
afterwards.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from PySide6.QtCore import QObject, Qt, Signal

from foldlight_app.engine.api import EngineApi
from foldlight_app.engine.link import EngineLink
from foldlight_app.engine.messages import CANCEL, Progress, Recorded, Reply, Unexpected, Update
from foldlight_app.engine.rule_note import running_rules
from foldlight_app.engine.topics import Topic
from foldlight_passes.support.calls import Call, record_call
from foldlight_passes.support.errors import Cancelled, FoldlightError
from foldlight_passes.support.process import Exit

T = TypeVar("T")
Request = Callable[[EngineApi], T]
Failed = Callable[[FoldlightError], object]

_MOST_EQUAL_COMMANDS = 8  # a key that is held down must not queue more than the engine can do


class Urgency(IntEnum):
    """The order in which waiting requests are sent."""

    COMMAND = 0
    QUERY = 1
    IDLE_QUERY = 2


@dataclass(eq=False)
class _Job:
    """A request that waits or runs, and who is to hear of its outcome."""

    call: Call
    urgency: Urgency
    then: Callable[[Any], object] | None
    failed: Failed | None
    label: str = ""  # of a command
    by_user: bool = False
    repeatable: bool = False
    lost: Callable[[], object] | None = None
    topic: Topic | None = None  # of a query
    subject: Hashable = None
    interrupted: bool = False  # it was told to stop for a more urgent one
    dropped: bool = False  # nobody wants its answer any more
    in_the_way: bool = False  # a query that held up a command until the user cancelled that

    @property
    def is_command(self) -> bool:
        return self.urgency == Urgency.COMMAND


class Death(NamedTuple):
    """How an engine ended, and what it left undone."""

    cause: str
    request: str  # the name of the one in hand, if any; for the log
    by_user: bool  # that request was a command of the user's
    rules_file: Path | None  # whose code was running
    forced: bool  # the user had it killed
    unfinished: tuple[_Job, ...]  # the commands that can be repeated


class Engine(QObject):
    """Sends requests to the engine process, and starts a new one if it dies. A window owns it."""

    updated = Signal(object)  # Update
    progressed = Signal(str)
    busy_changed = Signal()
    failed = Signal(object)  # a FoldlightError that no caller handles
    recorded = Signal(object)  # Recorded
    died = Signal(object)  # Death
    _arrived = Signal(object, object)

    def __init__(self, link: EngineLink) -> None:
        super().__init__()
        self._waiting: list[_Job] = []
        self._running: _Job | None = None
        self._forced = False
        self._arrived.connect(self._receive, Qt.ConnectionType.QueuedConnection)
        self.link: EngineLink | None = None
        self._attach(link)

    def _attach(self, link: EngineLink) -> None:
        self.link = link
        self._forced = False
        # Messages come on another thread. The list keeps Qt from converting a named tuple.
        link.receive = lambda message: self._arrived.emit(link, [message])

    def close(self) -> None:
        link = self.link
        self.link = None
        self._waiting = []
        self._running = None
        if link:
            link.close()

    @property
    def _jobs(self) -> list[_Job]:
        return [self._running, *self._waiting] if self._running else self._waiting

    @property
    def idle(self) -> bool:
        return not self._jobs

    @property
    def busy_with(self) -> str:
        """The label of the command that the user is waiting for; empty if there is none."""
        if self._running and self._running.in_the_way:
            return "Stopping"  # so that it can be forced to, if it never ends
        return next((job.label for job in self._jobs if job.is_command), "")

    # Sending

    def command(
        self,
        label: str,
        request: Request[T],
        *,
        then: Callable[[T], object] | None = None,
        failed: Failed | None = None,
        lost: Callable[[], object] | None = None,
        repeatable: bool = False,
        by_user: bool = True,
    ) -> None:
        """Queue a command. The status bar shows `label` until it ends.

        `repeatable` says that it does not depend on the commands before it, so that `repeat` may
        send it to the next engine if this one dies. `lost` is called at such a death.
        """
        call = record_call(request)
        if sum(job.call == call for job in self._waiting) >= _MOST_EQUAL_COMMANDS:
            return
        job = _Job(
            call,
            Urgency.COMMAND,
            then,
            failed or self.failed.emit,
            label=label,
            by_user=by_user,
            repeatable=repeatable,
            lost=lost,
        )
        self._enqueue(job)

    def query(
        self,
        topic: Topic,
        request: Request[T],
        *,
        then: Callable[[T], object],
        failed: Failed | None = None,
        subject: Hashable = None,
        idle: bool = False,
    ) -> None:
        """Queue a query, in place of any open one with the same topic and `subject`.

        An `idle` one gives way to other queries too. Without `failed`, a refusal is ignored.
        """
        self._drop(lambda job: job.topic is topic and job.subject == subject)
        urgency = Urgency.IDLE_QUERY if idle else Urgency.QUERY
        self._enqueue(
            _Job(record_call(request), urgency, then, failed, topic=topic, subject=subject)
        )

    def repeat(self, death: Death) -> None:
        """Send the commands that a dead engine left undone to its successor."""
        for job in death.unfinished:
            self._enqueue(job)

    def _enqueue(self, job: _Job) -> None:
        self._waiting.append(job)
        running = self._running
        if self.link and running and job.urgency < running.urgency and not running.interrupted:
            running.interrupted = True
            self.link.process.send(CANCEL)
        self._send_next()

    def _send_next(self) -> None:
        if self.link and self._running is None and self._waiting:
            self._running = min(self._waiting, key=lambda job: job.urgency)
            self._waiting.remove(self._running)
            self.link.process.send(self._running.call)
        self.busy_changed.emit()

    # Stopping

    def forget(self, *topics: Topic) -> None:
        """Drop the open queries on these topics, whatever their subjects."""
        self._drop(lambda job: job.topic in topics)

    def _drop(self, is_unwanted: Callable[[_Job], bool]) -> None:
        for job in self._jobs:
            if is_unwanted(job):
                job.dropped = True
        self._waiting = [job for job in self._waiting if not job.dropped]

    def cancel(self) -> None:
        """Cancel the commands. Queries are still answered, since panels wait for them."""
        commands = [job for job in self._waiting if job.is_command]
        self._waiting = [job for job in self._waiting if not job.is_command]
        running = self._running
        if self.link and running and running.is_command:
            self.link.process.send(CANCEL)
        elif running and commands:
            running.in_the_way = True
        for job in commands:
            self._finish(job, Reply(error=Cancelled()))
        self.busy_changed.emit()

    def kill(self) -> None:
        """End the process, for work that does not heed `cancel`. A new one takes its place."""
        if self.link:
            self._forced = True
            self.link.process.stop()

    # Receiving

    def _receive(self, link: EngineLink, wrapped: list[Any]) -> None:
        if link is not self.link:
            return  # the last words of an engine that has been replaced
        (message,) = wrapped
        job = self._running
        if isinstance(message, Update):
            self.updated.emit(message)
        elif isinstance(message, Progress):
            if job and job.is_command:
                self.progressed.emit(message.text)
        elif isinstance(message, Recorded):
            self.recorded.emit(message)
        elif isinstance(message, Exit):
            self._replace(link, message)
        elif isinstance(message, Reply) and job:
            self._running = None
            if message.error:
                self.busy_changed.emit()  # the answer to an error may be a dialog that stays
            try:
                self._finish(job, message)
            finally:
                self._send_next()

    def _replace(self, dead: EngineLink, ending: Exit) -> None:
        running = self._running
        death = Death(
            cause="Force Stop" if self._forced else str(ending),
            request=running.call.name if running else "",
            by_user=running is not None and running.by_user,
            rules_file=running_rules(dead.scratch),
            forced=self._forced,
            unfinished=tuple(job for job in self._jobs if job.repeatable),
        )
        undone = self._jobs
        self._waiting = []
        self._running = None
        self._attach(dead.successor())
        for job in undone:
            if job.lost:
                job.lost()
        self.died.emit(death)
        self.busy_changed.emit()

    def _finish(self, job: _Job, reply: Reply) -> None:
        if job.dropped:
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
