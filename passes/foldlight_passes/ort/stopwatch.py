"""Times models in turn. It runs in the onnxruntime process."""

from __future__ import annotations

import os
import platform
import random
import re
import time
from pathlib import Path
from typing import Any

import onnxruntime as ort

from foldlight_passes.data.devices import CPU_PROVIDER
from foldlight_passes.data.speed import Machine
from foldlight_passes.ort import providers
from foldlight_passes.ort.packed import Deployment, Feeds, Rounds
from foldlight_passes.ort.sessions import accepted, deployed_options, execute

_WARM_UP_RUNS = 2  # the second run plans its memory from the first


def machine() -> Machine:
    processor = platform.processor() or platform.machine()
    description = Path("/proc/cpuinfo")  # on Linux, `platform` tells only the architecture
    if description.exists():
        named = re.search(r"model name\s*: (.+)", description.read_text(errors="replace"))
        processor = named[1] if named else processor
    return Machine(ort.__version__, processor, os.cpu_count() or 1)


class Stopwatch:
    """Holds the sessions that are being compared. The Host owns it."""

    def __init__(self) -> None:
        self._sessions: dict[Deployment, Any] = {}
        self._warm: set[Deployment] = set()
        self._random = random.Random(0)

    def session(self, model: Deployment) -> Any:
        if model not in self._sessions:
            options = deployed_options(model)
            # After a run its threads would spin, and take the cores from the next model.
            options.add_session_config_entry("session.force_spinning_stop", "1")
            self._sessions[model] = providers.open_session(
                model.path, options, model.device, model.disabled_optimizers
            )
        return self._sessions[model]

    def keep_only(self, models: list[Deployment]) -> None:
        self._sessions = {key: each for key, each in self._sessions.items() if key in models}
        self._warm.intersection_update(models)

    def time_in_turn(self, models: list[Deployment], feeds: Feeds, seconds: float) -> Rounds:
        """Each round has its own order, so that no model always runs after the same one."""
        start = time.perf_counter()
        for model in self._random.sample(models, len(models)):
            self._warm_up(model, feeds)
        load_seconds = time.perf_counter() - start

        runs = [(self.session(model), accepted(self.session(model), feeds)) for model in models]
        rounds: list[list[float]] = []
        start = time.perf_counter()
        work_at_start = time.thread_time()
        while not rounds or time.perf_counter() - start < seconds:
            times = [0.0] * len(runs)
            for index in self._random.sample(range(len(runs)), len(runs)):
                before = time.perf_counter()
                execute(*runs[index])
                times[index] = time.perf_counter() - before
            rounds.append(times)
        wall_seconds = time.perf_counter() - start
        lost_seconds = wall_seconds - (time.thread_time() - work_at_start)
        if any(model.device.provider != CPU_PROVIDER for model in models):
            lost_seconds = 0.0  # the thread sleeps while a GPU works
        return Rounds(rounds, load_seconds, wall_seconds, lost_seconds)

    def _warm_up(self, model: Deployment, feeds: Feeds) -> None:
        if model not in self._warm:
            session = self.session(model)
            for _ in range(_WARM_UP_RUNS):
                execute(session, accepted(session, feeds))
            self._warm.add(model)
