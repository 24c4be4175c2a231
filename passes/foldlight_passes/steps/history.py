"""What has been done to a model, and where in it the model stands."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import NamedTuple

from foldlight_passes.data.reports import Change
from foldlight_passes.data.steps import ApplyRule, Effect
from foldlight_passes.data.trace import Trace
from foldlight_passes.rewrite.record import HistoryEntry, Record


class Detour(NamedTuple):
    """The steps of onnxruntime, while they stand in the history after the position `start`."""

    start: int
    own_records: list[Record]  # the user's line, with what can be redone
    trace: Trace


class History:
    """The records of one model, as a line with branches. The Stepper owns it.

    Position 0 is the original, and position n is the model after the first n records. Moving runs
    the records' journals backwards or forwards, so no rule is asked again.

    For a while the line may go on with a detour, which is read-only and no part of the user's work.
    """

    def __init__(self) -> None:
        self.records: list[Record] = []  # the present line, with what was undone and can be redone
        self.position = 0
        # Lines that were left by stepping after an undo. Each is whole, from the original on.
        self.branches: list[list[Record]] = []
        self.detour: Detour | None = None

    @property
    def own_records(self) -> list[Record]:
        """The user's present line, without a detour."""
        return self.detour.own_records if self.detour else self.records

    @property
    def own_position(self) -> int:
        """Where the user's own model stands. On a detour, that is its start."""
        return min(self.position, self.detour.start) if self.detour else self.position

    @property
    def is_on_detour(self) -> bool:
        return self.position != self.own_position

    def open_detour(self, records: Sequence[Record], trace: Trace) -> None:
        """Let the line go on with records that were made at this state, and undone."""
        self.detour = Detour(self.position, self.own_records, trace)
        self.records = [*self.applied, *records]

    def close_detour(self) -> None:
        self.jump(self.own_position)
        self.records = self.own_records
        self.detour = None

    @property
    def applied(self) -> list[Record]:
        return self.records[: self.position]

    @property
    def state(self) -> Record | None:
        """Stands for the model's present state: it is the same object whenever that is."""
        return self.state_at(self.position)

    def state_at(self, position: int) -> Record | None:
        return self.records[position - 1] if position else None

    def reference(self, position: int) -> int:
        """Find what a position is checked against: the original, or its last change of meaning."""
        return self.last_with(position, Effect.MEANING)

    def last_with(self, position: int, *effects: Effect) -> int:
        """Give the position after the last step up to this one that has such an effect, or 0."""
        earlier = range(position, 0, -1)
        return next((at for at in earlier if self.records[at - 1].effect in effects), 0)

    def changes(self, start: int, end: int) -> list[Change]:
        """Describe the steps between two positions."""
        return [
            Change(
                position=position,
                rule=record.step.name,
                summary=record.summary,
                nodes=record.nodes,
                bytes=record.bytes,
                is_rewrite=isinstance(record.step, ApplyRule),
                accuracy=record.step.accuracy,
                subject=record.subject,
            )
            for position, record in enumerate(self.records[start:end], start + 1)
        ]

    def append(self, record: Record, entry: HistoryEntry) -> None:
        """Add a record that has just been applied. What could be redone becomes a branch."""
        if self.position < len(self.records):
            self.branches.append(self.records)
            self.records = self.applied
        record.entry = entry
        self.records.append(record)
        self.position += 1

    def jump(self, position: int) -> None:
        while self.position > position:
            self.position -= 1
            self.records[self.position].journal.undo()
        while self.position < position:
            self.records[self.position].journal.redo()
            self.position += 1

    def cut(self, position: int) -> None:
        """Go back to this position, and forget the steps after it."""
        self.jump(position)
        self.records = self.applied

    @contextmanager
    def taken_back_on(self, *errors: type[BaseException]) -> Iterator[Callable[[], None]]:
        """If one of these ends the block, forget the steps that it added. So does what it gives."""
        start = self.position
        line = list(self.records)
        branch_count = len(self.branches)

        def take_back() -> None:
            self.jump(start)
            self.records = line
            del self.branches[branch_count:]

        try:
            yield take_back
        except errors:
            take_back()
            raise

    def undo_position(self) -> int:
        """Where the model stood before the last command."""
        return self.position - _length_of_first_command(self.applied[::-1])

    def redo_position(self) -> int:
        """Where the model stands after the next command, which was undone."""
        return self.position + _length_of_first_command(self.records[self.position :])

    def shared_length(self, line: Sequence[Record]) -> int:
        """How many records another line has in common with the present one."""
        for index, (ours, theirs) in enumerate(zip(self.own_records, line, strict=False)):
            if ours is not theirs:
                return index
        return min(len(line), len(self.own_records))

    def return_to(self, state: Record | None) -> None:
        """Go to a state of any line."""
        if state is None:
            self.jump(0)
            return
        if state not in self.records:
            self.switch(next(index for index, line in enumerate(self.branches) if state in line))
        self.jump(self.records.index(state) + 1)

    def switch(self, branch: int) -> None:
        """Go to the end of another line; this one takes its place among the branches."""
        self.close_detour()
        line = self.branches[branch]
        self.jump(min(self.position, self.shared_length(line)))
        self.branches[branch] = self.records
        self.records = line
        self.jump(len(line))


def by_entry(records: Sequence[Record]) -> Iterator[tuple[HistoryEntry, list[Record]]]:
    """Split a line of records into the rows of the history."""
    for entry, group in groupby(records, lambda record: record.entry):
        yield entry, list(group)


def _length_of_first_command(records: Sequence[Record]) -> int:
    for count, record in enumerate(records):
        if record.entry.command is not records[0].entry.command:
            return count
    return len(records)
