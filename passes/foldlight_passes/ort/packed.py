"""Values as they cross to and from the onnxruntime process, which does not import onnx."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

from foldlight_passes.data.devices import Device
from foldlight_passes.data.trace import Level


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


class Deployment(NamedTuple):
    """A model file, and the session that it is timed in."""

    path: Path
    device: Device
    threads: int = 0
    optimize: bool = True
    disabled_optimizers: tuple[str, ...] = ()
    level: Level = "all"  # of the optimizations, if they are on


class Rounds(NamedTuple):
    """The times of some models that ran in turn."""

    seconds: list[list[float]]  # of one run, by round and then by model
    load_seconds: float  # for those that were not loaded yet, with their warm-up
    wall_seconds: float
    lost_seconds: float  # in which the thread that ran them had no processor
