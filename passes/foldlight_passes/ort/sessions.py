"""Options and single runs of onnxruntime's sessions. It runs in the onnxruntime process."""

from __future__ import annotations

import ctypes
import re
from typing import Any

import numpy as np
import onnxruntime as ort

from foldlight_passes.ort.packed import Deployment, Feeds, Packed

LEVELS = ort.GraphOptimizationLevel
ONLY_FATAL = 4  # onnxruntime's log severity
_NUMPY_TYPES = re.compile(r"tensor\((float|float16|double|u?int(8|16|32|64)|bool|string)\)")


def plain_options() -> Any:
    """Make options for a silent session that runs the model as it is."""
    options = ort.SessionOptions()
    options.graph_optimization_level = LEVELS.ORT_DISABLE_ALL
    options.log_severity_level = ONLY_FATAL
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


def execute(session: Any, feeds: dict[str, Any]) -> list[Any]:
    """Run once. An output of a type that numpy lacks must be fetched as an OrtValue."""
    feeds = {name: _to_runtime(value) for name, value in feeds.items()}
    types = [output.type for output in session.get_outputs()]
    if all(_NUMPY_TYPES.search(name) for name in types):
        return list(session.run(None, feeds))
    for name, value in feeds.items():
        if isinstance(value, np.ndarray):
            feeds[name] = ort.OrtValue.ortvalue_from_numpy(np.require(value, requirements="C"))
    return [_from_runtime(value) for value in session.run_with_ort_values(None, feeds)]


def deployed_options(deployment: Deployment) -> Any:
    options = plain_options()
    options.intra_op_num_threads = deployment.threads
    if deployment.optimize:
        options.graph_optimization_level = getattr(LEVELS, f"ORT_ENABLE_{deployment.level.upper()}")
    return options


def accepted(session: Any, feeds: Feeds) -> Feeds:
    """Leave out the inputs that have been bound since the feeds were made."""
    inputs = (*session.get_inputs(), *session.get_overridable_initializers())
    return {entry.name: feeds[entry.name] for entry in inputs if entry.name in feeds}


def named_outputs(session: Any, feeds: Feeds) -> dict[str, Any]:
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, execute(session, accepted(session, feeds)), strict=True))
