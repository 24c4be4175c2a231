"""Benchmarks, counts of kernels and tuning, for the model of one workspace."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from pathlib import Path

from foldlight_passes.data.devices import CPU
from foldlight_passes.data.results import InputSpec, RunOptions
from foldlight_passes.data.speed import BENCH_SECONDS, TUNE_SECONDS, Benchmark, SpeedOptions, Tuning
from foldlight_passes.data.steps import Effect
from foldlight_passes.ort.api import ort_worker
from foldlight_passes.ort.packed import Feeds
from foldlight_passes.runs.baseline import find_baseline
from foldlight_passes.runs.runner import Runner
from foldlight_passes.runs.sessions import Subject
from foldlight_passes.runs.speed.budget import Budget
from foldlight_passes.runs.speed.timing import Entrant, Timer, timer
from foldlight_passes.runs.speed.tuning import Tuner
from foldlight_passes.steps.saver import Saver


class Speedometer:
    """Says how fast the model runs where it is deployed. A Workspace owns it."""

    def __init__(self, runner: Runner, saver: Saver) -> None:
        self._runner = runner
        self._stepper = runner.stepper
        self._saver = saver
        # A step cancels a count, which kills its process. That must not be the one that folds.
        self._counter = ort_worker()

    def close(self) -> None:
        self._counter.close()

    def bench(
        self, inputs: InputSpec, options: SpeedOptions, others: Sequence[Path] = ()
    ) -> Benchmark:
        """Time the present model against these files, or with none its reference against it."""
        with self._timer(options) as timing:
            present = self._runner.subject()
            reference = present if others else self._runner.reference_of(present)
            feeds = self._feeds(inputs, reference)
            entrants = []
            if reference.position != present.position:
                entrants.append(timing.copy_at(reference.position, str(reference)))
            entrants.append(timing.copy_of_model(str(present)))
            entrants += [timing.entrant(str(path), path) for path in others]
            return self._benchmark(timing, entrants, feeds)

    def bench_device(self, inputs: InputSpec, options: SpeedOptions) -> Benchmark:
        """Time the present model on the CPU, and on the chosen device."""
        with self._timer(options) as timing:
            on_device = timing.copy_of_model("the model on the device")
            on_cpu = Entrant("the model on the CPU", on_device.deployment._replace(device=CPU))
            return self._benchmark(
                timing, [on_cpu, on_device], self._feeds(inputs, self._runner.subject())
            )

    def kernels(self, device: str, position: int) -> int | None:
        """Count the kernels that onnxruntime would run. None if it cannot tell."""
        options = SpeedOptions(device, threads=1)
        with timer(self._stepper, self._saver, options, self._counter) as timing:
            return timing.kernels(timing.copy_at(position, "the model"))

    def tune(
        self, inputs: InputSpec, options: SpeedOptions, passes: Sequence[str] | None = None
    ) -> Tuning:
        """Optimize in the way that measures fastest. If none helps, change nothing."""
        chosen = self._stepper.passes.choose(passes)
        self._stepper.begin_change()
        with self._timer(options._replace(optimize=True)) as timing:
            budget = Budget(options.seconds or TUNE_SECONDS)
            check = partial(self._runner.check, inputs, RunOptions(options.device))
            present = self._runner.subject()
            # Candidates must give the same outputs, under the same names.
            effects = (Effect.INTERFACE, Effect.PRECISION, Effect.MEANING)
            original = present.at(self._stepper.history.last_with(present.position, *effects))
            feeds = self._feeds(inputs, original)
            tuning = Tuner(timing, original.position, feeds, chosen, check, budget).tune()
        if tuning.disabled_optimizers:  # no model file holds them, so the history must
            names = ", ".join(tuning.disabled_optimizers)
            note = f"Tuned with these optimizers of onnxruntime off: {names}."
            self._saver.annotate(self._stepper.position, note)
        return tuning

    def _timer(self, options: SpeedOptions) -> AbstractContextManager[Timer]:
        return timer(self._stepper, self._saver, options, self._stepper.ort)

    def _feeds(self, inputs: InputSpec, reference: Subject) -> Feeds:
        """Find inputs on which the reference runs, and which suit the present model too.

        One that was renamed is there under both names, and each model takes its own.
        """
        feeds = find_baseline(reference, inputs, suited_position=self._stepper.position).feeds[0]
        return feeds | reference.names.final.feeds(feeds) if reference.names else feeds

    def _benchmark(self, timing: Timer, entrants: Sequence[Entrant], feeds: Feeds) -> Benchmark:
        seconds = timing.options.seconds or BENCH_SECONDS
        benchmark = timing.compare(entrants, feeds, seconds, "Timing")
        timing.keep_loaded([])
        if not timing.options.optimize:
            return benchmark
        self._stepper.monitor.report("Counting kernels")
        models = [
            speed._replace(kernels=timing.kernels(entrant))
            for speed, entrant in zip(benchmark.models, entrants, strict=True)
        ]
        return replace(benchmark, models=tuple(models))
