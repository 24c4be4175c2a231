"""The onnxruntime process. Only child processes import it, since a kernel can take one down."""

from __future__ import annotations

import json
import statistics
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import onnxruntime as ort

from foldlight_passes.data.devices import CPU_PROVIDER, Device
from foldlight_passes.data.speed import Machine
from foldlight_passes.ort import optimizers, providers
from foldlight_passes.ort.api import OrtApi
from foldlight_passes.ort.packed import Deployment, Feeds, Measures, Outputs, Rounds, Shapes
from foldlight_passes.ort.sessions import (
    ONLY_FATAL,
    accepted,
    deployed_options,
    execute,
    named_outputs,
    plain_options,
)
from foldlight_passes.ort.stopwatch import Stopwatch, machine
from foldlight_passes.support.process import serve

_TIMING_SECONDS = 3  # after this, a slow model gets no more than the fewest runs
_FEWEST_TIMED_RUNS = 3
_RECORD_PLACEMENT = "session.record_ep_graph_assignment_info"


def _on_cpu(model: bytes) -> Any:
    """Load a model that is run once at most: threads and an arena would not pay."""
    options = plain_options()
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    return ort.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=0)


class Host:
    """Answers the requests of `OrtApi`, and holds the one loaded model."""

    def __init__(self) -> None:
        self._session: Any = None
        self._load_seconds = 0.0
        self._stopwatch = Stopwatch()

    def devices(self) -> list[Device]:
        return providers.devices()

    def evaluate(self, model: bytes, feeds: Feeds) -> list[Any]:
        return execute(_on_cpu(model), feeds)

    def load_fault(self, model: bytes) -> str:
        try:
            _on_cpu(model)
        except Exception as error:  # onnxruntime's errors share no narrower base
            return str(error)
        return ""

    def has_kernel(self, model: bytes, device: Device) -> bool:
        options = plain_options()
        options.add_session_config_entry(_RECORD_PLACEMENT, "1")
        try:
            session = providers.open_session(model, options, device)
        except Exception:  # onnxruntime's errors share no narrower base
            return False
        return CPU_PROVIDER not in _placement(session).values()

    def open_model(self, model: Deployment, profile: bool) -> None:
        self.close_model()
        options = deployed_options(model)
        options.add_session_config_entry(_RECORD_PLACEMENT, "1")
        options.enable_profiling = profile
        options.profile_file_prefix = str(model.path)
        start = time.perf_counter()
        self._session = providers.open_session(model.path, options, model.device)
        self._load_seconds = time.perf_counter() - start

    def close_model(self) -> None:
        self._session = None

    def run(self, feeds: Feeds) -> Outputs:
        return named_outputs(self._session, feeds)

    def measure(self, feeds: Feeds, repeats: int, profile: bool) -> Measures:
        feeds = accepted(self._session, feeds)
        if profile:
            repeats = max(repeats, 1)
        times: list[float] = []
        while len(times) < repeats:
            if len(times) >= _FEWEST_TIMED_RUNS and sum(times) >= _TIMING_SECONDS:
                break
            start = time.perf_counter()
            execute(self._session, feeds)
            times.append(time.perf_counter() - start)
        placement = _placement(self._session)
        events = _read_profile(self._session) if profile else []
        node_times = _node_times(events, len(times))
        return Measures(self._load_seconds, times, placement, node_times, _last_shapes(events))

    def machine(self) -> Machine:
        return machine()

    def provider_chain(self, device: Device) -> list[tuple[str, dict[str, str]]]:
        return providers.provider_chain(device)

    def time_in_turn(self, models: list[Deployment], feeds: Feeds, seconds: float) -> Rounds:
        return self._stopwatch.time_in_turn(models, feeds, seconds)

    def run_timed(self, model: Deployment, feeds: Feeds) -> Outputs:
        return named_outputs(self._stopwatch.session(model), feeds)

    def keep_timed(self, models: list[Deployment]) -> None:
        self._stopwatch.keep_only(models)

    def optimize(
        self,
        model: Deployment,
        target: Path | None = None,
        log: Path | None = None,
        with_data: bool = False,
    ) -> None:
        optimizers.optimize(model, target, log, with_data)

    def output_shapes(self, model: Deployment) -> dict[str, list[int | str | None]]:
        return optimizers.output_shapes(model)


def _placement(session: Any) -> dict[str, str]:
    parts = session.get_provider_graph_assignment_info()
    return {node.name: part.ep_name for part in parts for node in part.get_nodes()}


def _read_profile(session: Any) -> list[dict[str, Any]]:
    path = Path(session.end_profiling())
    events: list[dict[str, Any]] = json.loads(path.read_text(encoding="utf-8", errors="replace"))
    path.unlink()
    return events


def _last_shapes(events: list[dict[str, Any]]) -> dict[str, Shapes]:
    """The shapes of each node's results in the last run, unless a Loop gave it several."""
    ends = [index for index, event in enumerate(events) if event["name"] == "model_run"]
    start = ends[-2] if len(ends) > 1 else 0
    seen: dict[str, set[Shapes]] = defaultdict(set)
    for event in events[start:]:
        if event["name"].endswith("_kernel_time"):
            results = event["args"].get("output_type_shape", ())  # each is {type: shape}
            shapes = tuple(tuple(shape) for result in results for shape in result.values())
            seen[event["name"].removesuffix("_kernel_time")].add(shapes)
    return {name: shapes.pop() for name, shapes in seen.items() if len(shapes) == 1}


def _node_times(events: list[dict[str, Any]], count: int) -> dict[str, float]:
    """Each node's median time in the last `count` runs. In a Loop, its iterations add up."""
    runs: list[dict[str, float]] = [defaultdict(float)]
    for event in events:
        if event["name"].endswith("_kernel_time"):
            runs[-1][event["name"].removesuffix("_kernel_time")] += event["dur"] / 1e6
        elif event["name"] == "model_run":
            runs.append(defaultdict(float))
    finished = runs[:-1]
    measured = finished[-count:] or runs
    names = {name for run in measured for name in run}
    return {name: statistics.median(run[name] for run in measured) for name in names}


if __name__ == "__main__":
    ort.set_default_logger_severity(ONLY_FATAL)
    api: OrtApi = Host()
    serve(api)
