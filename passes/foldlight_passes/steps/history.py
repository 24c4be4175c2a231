"""What has been done, and where in it the model stands."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from foldlight_passes.data.view import Role
from foldlight_passes.rewrite.record import Record


@dataclass(eq=False)
class Step:
    """One line of the history: a pass, a single rewrite, or a setting."""

    title: str
    action: object  # shared by the steps of one command, which undo takes back together
    made: Role = Role.NEW
    note: str = ""


class History:
    def __init__(self) -> None:
        self.records: list[Record] = []
        self.position = 0  # how many of them are applied
        self.branches: list[list[Record]] = []  # lines that were left by stepping after an undo

    @property
    def applied(self) -> list[Record]:
        return self.records[: self.position]

    @property
    def state(self) -> Record | None:
        """Stands for the model's present state: it is the same object whenever that is."""
        return self.records[self.position - 1] if self.position else None

    def append(self, record: Record, step: Step) -> None:
        """Note a record that has just been applied."""
        if self.position < len(self.records):
            self.branches.append(self.records)
            self.records = self.applied
        record.step = step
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

    def action_boundary(self, forward: bool) -> int:
        """Where undo or redo of one command leads."""
        indices = range(self.position, len(self.records)) if forward else range(self.position)[::-1]
        count = 0
        for index in indices:
            if self.records[index].step.action is not self.records[indices[0]].step.action:
                break
            count += 1
        return self.position + (count if forward else -count)

    def shared_length(self, line: Sequence[Record]) -> int:
        pairs = enumerate(zip(self.records, line, strict=False))
        return next((i for i, (a, b) in pairs if a is not b), min(len(line), len(self.records)))

    def return_to(self, state: Record | None) -> None:
        """Go to a state of any line."""
        if state and state not in self.records:
            self.switch(next(i for i, line in enumerate(self.branches) if state in line))
        self.jump(self.records.index(state) + 1 if state else 0)

    def switch(self, branch: int) -> None:
        """Go to the end of another line; this one takes its place among the branches."""
        line = self.branches[branch]
        self.jump(min(self.position, self.shared_length(line)))
        self.branches[branch], self.records = self.records, line
        self.jump(len(line))
