"""The graph after each of onnxruntime's transformers.

onnxruntime cannot pause. But it can save its result, and switch transformers off by name. So stage
k is a whole load with only the first k active transformers on. Those run in rounds, so a stage also
holds what the earlier ones do when it is their turn again.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from foldlight_passes.data.devices import CPU
from foldlight_passes.data.trace import LEVELS, LOADING
from foldlight_passes.ort.failures import RunFailed
from foldlight_passes.ort.optimizer_log import OptimizerLog
from foldlight_passes.support.monitor import Monitor
from foldlight_passes.tracing.workbench import Attempt, Workbench

_MOST_CRASHES = 4


class Stage(NamedTuple):
    optimizer: str
    graph: Path


class Stages:
    """Finds the transformers that change a model. Iterating gives their stages, one load each."""

    def __init__(self, bench: Workbench, monitor: Monitor) -> None:
        self._bench = bench
        self._monitor = monitor
        self._crashed: list[str] = []
        self.remarks: list[str] = []
        monitor.report("Loading the model in onnxruntime")
        self._whole = self._load_whole()

    @property
    def log(self) -> OptimizerLog:
        return self._whole.log

    def _load_whole(self) -> Attempt:
        """Load with all transformers on, but for those that crash."""
        bench = self._bench
        while True:
            whole = bench.attempt(bench.deployment(self._crashed), logged=True)
            if not whole.failure:
                return whole
            crasher = whole.log.unfinished
            if crasher and crasher not in self._crashed and len(self._crashed) < _MOST_CRASHES:
                self._crashed.append(crasher)
                self.remarks.append(
                    f"The model does not load, because {crasher} fails: {whole.failure}. "
                    "The steps are those without it."
                )
            elif bench.device != CPU and self._only_saving_fails():
                self.remarks.append(
                    f"onnxruntime cannot save its graph for {bench.device.name}, which compiles "
                    "nodes. The steps are those for the CPU."
                )
                bench.device = CPU
            else:
                return self._load_partly(whole)

    def _only_saving_fails(self) -> bool:
        return not self._bench.attempt(self._bench.deployment(self._crashed), saved=False).failure

    def _load_partly(self, whole: Attempt) -> Attempt:
        """No transformer raised, but one may have left a graph that cannot be used."""
        plain = self._bench.attempt(self._bench.unoptimized(), saved=False)
        if plain.failure:
            raise RunFailed(f"onnxruntime cannot load the model: {plain.failure}.")
        return whole

    def __iter__(self) -> Iterator[Stage]:
        bench = self._bench
        yield from self._stage(LOADING, bench.attempt(bench.unoptimized()))
        if not self.log.ran:
            yield from self._whole_levels()
            return
        active = self.log.active
        for number, name in enumerate(active, 1):
            self._monitor.report(f"Tracing {name}: {number} of {len(active)}")
            if number == len(active):
                yield from self._stage(name, self._whole)
                return
            # The idle ones are off too, or one might step in for a later one.
            disabled = {*self.log.ran, *self._crashed}.difference(active[:number])
            yield from self._stage(name, bench.attempt(bench.deployment(disabled)))

    def _whole_levels(self) -> Iterator[Stage]:
        bench = self._bench
        self.remarks.append(
            "The log of this onnxruntime is in a format that Foldlight does not know, so each step "
            "is a whole level."
        )
        for level in LEVELS[: LEVELS.index(bench.level) + 1]:
            self._monitor.report(f"Tracing the level {level}")
            model = bench.deployment()._replace(level=level)
            yield from self._stage(f"Level {level}", bench.attempt(model))

    def _stage(self, name: str, attempt: Attempt) -> Iterator[Stage]:
        if attempt.graph:
            yield Stage(name, attempt.graph)
        else:
            self.remarks.append(f"After {name} the model does not load: {attempt.failure}.")
