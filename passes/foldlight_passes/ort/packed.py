"""Values as they cross to and from the onnxruntime process, which does not import onnx."""

from __future__ import annotations

from typing import Any, NamedTuple


class Packed(NamedTuple):
    """A tensor of a type that numpy lacks, such as bfloat16 or int4."""

    dtype: int
    shape: tuple[int, ...]
    data: bytes


Feeds = dict[str, Any]  # one set of inputs, by name
Outputs = dict[str, Any]
Shapes = tuple[tuple[int, ...], ...]


class Measures(NamedTuple):
    """What onnxruntime tells of a loaded model, by its own names for the nodes."""

    load_seconds: float
    run_seconds: list[float]
    placement: dict[str, str]  # node name to provider
    profile: dict[str, float]  # node name to seconds
    shapes: dict[str, Shapes]  # of each node's results, in the profile's last run
