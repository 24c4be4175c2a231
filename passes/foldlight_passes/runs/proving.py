"""Runs a model on behalf of Why, which offers only the pins and binds that leave it running."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from foldlight_passes.data.options import BIND, PIN, subject_and_value
from foldlight_passes.data.results import InputSpec
from foldlight_passes.data.steps import SetOption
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
        found = self._run(self._inputs)
        return self._run(InputSpec()) if found is None else found

    def runs_with(self, steps: Sequence[SetOption]) -> bool:
        pins = dict(subject_and_value(step) for step in steps if step.name == PIN.name)
        binds = dict(subject_and_value(step) for step in steps if step.name == BIND.name)
        sizes = {name: int(length) for name, length in pins.items()}
        own = self._inputs
        narrowed = replace(own, sizes={**own.sizes, **sizes}, typed={**own.typed, **binds})
        fits_own = all(self.given_lengths().get(name, size) == size for name, size in sizes.items())
        if fits_own and self._run(narrowed) is not None:
            return True
        return self._run(InputSpec(sizes=sizes, typed=binds)) is not None

    def _run(self, inputs: InputSpec) -> Lengths | None:
        def run() -> Lengths | None:
            try:
                return find_baseline(self._runner.subject(), inputs).cases[0].lengths
            except Cancelled:
                raise
            except FoldlightError:
                return None

        return self._stepper.cache.get(("lengths that run", repr(inputs)), run)
