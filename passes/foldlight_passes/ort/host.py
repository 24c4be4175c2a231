"""The onnxruntime process. Nothing else imports onnxruntime: a kernel can take its process down."""

from __future__ import annotations

import ctypes
import json
import re
import statistics
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort

from foldlight_passes.data.devices import Device
from foldlight_passes.ort import providers
from foldlight_passes.ort.api import OrtApi
from foldlight_passes.ort.packed import Feeds, Measures, Outputs, Packed, Shapes
from foldlight_passes.support.process import serve

_NUMPY_TYPES = re.compile(r"tensor\((float|float16|double|u?int(8|16|32|64)|bool|string)\)")
_LEVELS = ort.GraphOptimizationLevel
_TIMING_SECONDS = 3  # after this, a slow model gets no more than the fewest runs
_FEWEST_TIMED_RUNS = 3
_ONLY_FATAL = 4  # onnxruntime's log severity


def _options() -> Any:
    options = ort.SessionOptions()
    options.graph_optimization_level = _LEVELS.ORT_DISABLE_ALL
    options.log_severity_level = _ONLY_FATAL
    return options


def _to_runtime(value: Any) -> Any:
    if not isinstance(value, Packed):
        return value
    result = ort.OrtValue.ortvalue_from_shape_and_type(list(value.shape), value.dtype)
    ctypes.memmove(
        result.data_ptr(), value.data, min(len(value.data), result.tensor_size_in_bytes())
    )
    return result


def _from_runtime(value: Any) -> Any:
    if _NUMPY_TYPES.fullmatch(value.data_type()):
        return value.numpy()
    size = value.tensor_size_in_bytes()
    data = ctypes.string_at(value.data_ptr(), size) if size else b""
    return Packed(value.element_type(), tuple(value.shape()), data)


def _execute(session: Any, feeds: dict[str, Any]) -> list[Any]:
    """Run once. An output of a type that numpy lacks must be fetched as an OrtValue."""
    feeds = {name: _to_runtime(value) for name, value in feeds.items()}
    types = [output.type for output in session.get_outputs()]
    if all(_NUMPY_TYPES.search(name) for name in types):
        return list(session.run(None, feeds))
    for name, value in feeds.items():
        if isinstance(value, np.ndarray):
            feeds[name] = ort.OrtValue.ortvalue_from_numpy(np.require(value, requirements="C"))
    return [_from_runtime(value) for value in session.run_with_ort_values(None, feeds)]


def _on_cpu(model: bytes) -> Any:
    """Load a model that is run once at most: threads and an arena would not pay."""
    options = _options()
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    return ort.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=0)


class Host:
    """Answers the requests of `OrtApi`, and holds the one loaded model."""

    def __init__(self) -> None:
        self._session: Any = None
        self._load_seconds = 0.0

    def devices(self) -> list[Device]:
        return providers.devices()

    def evaluate(self, model: bytes, feeds: Feeds) -> list[Any]:
        return _execute(_on_cpu(model), feeds)

    def load_fault(self, model: bytes) -> str:
        try:
            _on_cpu(model)
        except Exception as error:  # onnxruntime's errors share no narrower base
            return str(error)
        return ""

    def write_optimized(self, path: Path, target: Path, device: Device) -> None:
        # The last level is left out: it only lays data out for one kind of CPU.
        options = _options()
        options.graph_optimization_level = _LEVELS.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath = str(target)
        if path.with_name(f"{path.name}.data").exists():
            entry = "session.optimized_model_external_initializers_file_name"
            options.add_session_config_entry(entry, f"{target.name}.data")
        providers.open_session(path, options, device)

    def open_model(self, path: Path, device: Device, optimize: bool, profile: bool) -> None:
        self.close_model()
        options = _options()
        options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        if optimize:
            options.graph_optimization_level = _LEVELS.ORT_ENABLE_ALL
        options.enable_profiling = profile
        options.profile_file_prefix = str(path)
        start = time.perf_counter()
        self._session = providers.open_session(path, options, device)
        self._load_seconds = time.perf_counter() - start

    def close_model(self) -> None:
        self._session = None

    def _accepted(self, feeds: Feeds) -> Feeds:
        """Without the inputs that have been bound since the feeds were made."""
        inputs = (*self._session.get_inputs(), *self._session.get_overridable_initializers())
        return {entry.name: feeds[entry.name] for entry in inputs if entry.name in feeds}

    def run(self, feeds: Feeds) -> Outputs:
        names = [output.name for output in self._session.get_outputs()]
        return dict(zip(names, _execute(self._session, self._accepted(feeds)), strict=True))

    def measure(self, feeds: Feeds, repeats: int, profile: bool) -> Measures:
        feeds = self._accepted(feeds)
        if profile:
            repeats = max(repeats, 1)
        times: list[float] = []
        while len(times) < repeats:
            if len(times) >= _FEWEST_TIMED_RUNS and sum(times) >= _TIMING_SECONDS:
                break
            start = time.perf_counter()
            _execute(self._session, feeds)
            times.append(time.perf_counter() - start)
        placement = {
            node.name: part.ep_name
            for part in self._session.get_provider_graph_assignment_info()
            for node in part.get_nodes()
        }
        events = _read_profile(self._session) if profile else []
        node_times = _node_times(events, len(times))
        return Measures(self._load_seconds, times, placement, node_times, _last_shapes(events))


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
    ort.set_default_logger_severity(_ONLY_FATAL)
    api: OrtApi = Host()
    serve(api)
