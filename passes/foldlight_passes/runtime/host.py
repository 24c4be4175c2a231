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

from foldlight_passes.child import serve
from foldlight_passes.runtime import providers
from foldlight_passes.runtime.packed import Device, Packed, RawRun

_NUMPY_TYPES = re.compile(r"tensor\((float|float16|double|u?int(8|16|32|64)|bool|string)\)")
_LEVELS = ort.GraphOptimizationLevel
_TIMING_SECONDS = 3


def _options(threads: int = 0) -> Any:
    options = ort.SessionOptions()
    options.graph_optimization_level = _LEVELS.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.intra_op_num_threads = threads
    options.enable_cpu_mem_arena = not threads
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
    feeds = {name: _to_runtime(value) for name, value in feeds.items()}
    types = [output.type for output in session.get_outputs()]
    if all(_NUMPY_TYPES.search(name) for name in types):
        return list(session.run(None, feeds))
    for name, value in feeds.items():
        if isinstance(value, np.ndarray):
            feeds[name] = ort.OrtValue.ortvalue_from_numpy(np.require(value, requirements="C"))
    return [_from_runtime(value) for value in session.run_with_ort_values(None, feeds)]


def _on_cpu(model: bytes) -> Any:
    return ort.InferenceSession(model, _options(1), ["CPUExecutionProvider"], enable_fallback=0)


def evaluate(model: bytes, feeds: dict[str, Any]) -> list[Any]:
    return _execute(_on_cpu(model), feeds)


def loads(model: bytes) -> bool:
    try:
        _on_cpu(model)
    except Exception:  # onnxruntime's errors share no narrower base
        return False
    return True


def run(
    path: Path,
    runs: list[dict[str, Any]],
    device: Device,
    optimize: bool,
    repeats: int,
    profile: bool,
) -> RawRun:
    options = _options()
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    if optimize:
        options.graph_optimization_level = _LEVELS.ORT_ENABLE_ALL
    options.enable_profiling = profile
    options.profile_file_prefix = str(path)
    start = time.perf_counter()
    session = providers.open_session(path, options, device)
    load_seconds = time.perf_counter() - start
    names = [output.name for output in session.get_outputs()]
    accepted = {i.name for i in (*session.get_inputs(), *session.get_overridable_initializers())}
    runs = [{name: value for name, value in run.items() if name in accepted} for run in runs]
    outputs = [dict(zip(names, _execute(session, feeds), strict=True)) for feeds in runs]
    times: list[float] = []  # the runs above were the warm-up
    while len(times) < repeats and (len(times) < 3 or sum(times) < _TIMING_SECONDS):
        start = time.perf_counter()
        _execute(session, runs[0])
        times.append(time.perf_counter() - start)
    placement = {
        node.name: part.ep_name
        for part in session.get_provider_graph_assignment_info()
        for node in part.get_nodes()
    }
    return RawRun(
        outputs, load_seconds, times, placement, _read_profile(session) if profile else {}
    )


def _read_profile(session: Any) -> dict[str, float]:
    """The median over runs of each node's time. A node in a Loop has the sum of its iterations."""
    path = Path(session.end_profiling())
    events = json.loads(path.read_text(encoding="utf-8", errors="replace"))
    path.unlink()
    runs: list[dict[str, float]] = [defaultdict(float)]
    for event in events:
        if event["name"].endswith("_kernel_time"):
            runs[-1][event["name"].removesuffix("_kernel_time")] += event["dur"] / 1e6
        elif event["name"] == "model_run":
            runs.append(defaultdict(float))
    measured = runs[1:-1] or runs[:1]
    names = {name for run in measured for name in run}
    return {name: statistics.median(run[name] for run in measured) for name in names}


def write_optimized(path: Path, target: Path, device: Device) -> None:
    """The graph that onnxruntime would run. The last level only lays data out for one CPU."""
    options = _options()
    options.graph_optimization_level = _LEVELS.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(target)
    if path.with_name(f"{path.name}.data").exists():
        entry = "session.optimized_model_external_initializers_file_name"
        options.add_session_config_entry(entry, f"{target.name}.data")
    providers.open_session(path, options, device)


if __name__ == "__main__":
    ort.set_default_logger_severity(4)
    serve(evaluate, loads, run, write_optimized, providers.devices)
