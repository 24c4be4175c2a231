"""Where single steps stand in the passes, and so which rewrite comes next."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from foldlight_passes.data.steps import ApplyRule
from foldlight_passes.rewrite.driver import MAX_ROUNDS, Advance, Driver, Endless, Patience, Sweep
from foldlight_passes.rewrite.record import Record
from foldlight_passes.rewrite.rule import Pass
from foldlight_passes.steps.history import History


class NotReached(Exception):
    """The passes have come to their end, and no rewrite touched the node that was run to."""


class Cursor:
    """The sweep that the last single step left unfinished. The Stepper owns it.

    A step goes on with that sweep, which spares it a new look at the model. Then it finishes that
    pass, and then takes the first pass that has a rewrite. Looking ahead does the very same in a
    trial, so it cannot disagree with the step.

    The records that it yields are applied, and the caller must enter each in the history.
    """

    def __init__(self, driver: Driver, history: History) -> None:
        self._driver = driver
        self._history = history
        self._sweep: Sweep | None = None
        self._state: Record | None = None  # of the history; the sweep is good only there

    def forget(self) -> None:
        self._sweep = None

    def sweep_in_hand(self, passes: Sequence[Pass]) -> Sweep | None:
        """Give the unfinished sweep, if it still holds and is of one of these passes."""
        sweep = self._sweep
        if sweep and self._state is self._history.state and sweep.pass_ in passes:
            return sweep
        return None

    def peek(self, passes: Sequence[Pass]) -> Record | None:
        """Find the rewrite that `step` would apply. It is already undone again."""
        with self._driver.trial() as records:
            if advance := self._advance(passes):
                records.append(advance.record)
        return records[0] if records else None

    def step(self, passes: Sequence[Pass]) -> Iterator[Record]:
        """Apply the next rewrite, if there is one."""
        if advance := self._advance(passes):
            yield advance.record
            self._pause(advance.rest)

    def run_to(self, passes: Sequence[Pass], node: int) -> Iterator[Record]:
        """Step until the next rewrite is one that touches a node. It may raise `NotReached`."""
        patience = Patience(self._driver.model, MAX_ROUNDS * len(passes))
        while advance := self._advance(passes):
            record = advance.record
            if record.touches(node):
                record.journal.undo()
                return
            yield record
            self._pause(advance.rest)
            assert isinstance(record.step, ApplyRule)
            if record.step.starts_sweep and not patience.allows_another():
                raise Endless(f"The rule {record.step.name} never stops, so it was taken back.")
        raise NotReached

    def _pause(self, rest: Sweep) -> None:
        self._sweep = rest
        self._state = self._history.state

    def _advance(self, passes: Sequence[Pass]) -> Advance | None:
        driver = self._driver
        if sweep := self.sweep_in_hand(passes):
            if advance := driver.advance(sweep):
                return advance
            passes = [sweep.pass_, *(other for other in passes if other is not sweep.pass_)]
        for pass_ in passes:
            if advance := driver.advance(driver.begin_sweep(pass_)):
                return advance
        return None
