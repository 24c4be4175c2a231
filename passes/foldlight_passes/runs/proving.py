"""Runs a model on behalf of Why, which offers only the pins and binds that leave it running."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from foldlight_passes.data.options import BIND, PIN, subject_and_value
from foldlight_passes.data.results import InputSpec
from foldlight_passes.data.steps import SetOption
from foldlight_passes.explain.pin_lengths import Proof
from foldlight_passes.runs.baseline import find_baseline
from foldlight_passes.runs.inputs.given import Lengths, fixed_lengths, read_given
from foldlight_passes.runs.runner import Runner
from foldlight_passes.support.errors import Cancelled, FoldlightError


class RunProver:
    """The `Prover` for one question. Its runs are kept until the model changes."""

    def __init__(self, runner: Runner, inputs: InputSpec) -> None:
        self._runner = runner
        self._stepper = runner.stepper
        self._inputs = inputs

    def given_lengths(self) -> Lengths:
        facts = self._stepper.facts
        try:
            return fixed_lengths(read_given(self._inputs, facts), facts)
        except FoldlightError:  # Run says what is wrong with them
            return {}

    def running_lengths(self) -> Lengths | None:
        runs = self._runs(self._inputs) or self._runs(InputSpec())
        return next(iter(runs.values()), None)

    def run_with(self, steps: Sequence[SetOption]) -> Proof | None:
        pins = dict(subject_and_value(step) for step in steps if step.name == PIN.name)
        binds = dict(subject_and_value(step) for step in steps if step.name == BIND.name)
        sizes = {name: int(length) for name, length in pins.items()}
        given = self.given_lengths()
        choices = [InputSpec()]
        if all(given.get(name, size) == size for name, size in sizes.items()):
            choices.insert(0, self._inputs)
        for inputs in choices:
            bound = replace(inputs, typed={**inputs.typed, **binds})
            if runs := self._runs(replace(bound, sizes={**inputs.sizes, **sizes})):
                has_lost_some = bool(sizes) and len(runs) < len(self._runs(bound))
                return Proof(tuple(runs) if has_lost_some else ())
        return None

    def _runs(self, inputs: InputSpec) -> dict[str, Lengths]:
        """Give the lengths of a run for each setting of the flags with which the model runs."""

        def run() -> dict[str, Lengths]:
            try:
                cases = find_baseline(self._runner.subject(), inputs).cases
            except Cancelled:
                raise
            except FoldlightError:
                return {}
            return {case.flags: case.lengths for case in cases}

        return self._stepper.cache.get(("lengths that run", repr(inputs)), run)
