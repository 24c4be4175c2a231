"""Values as they cross to and from the onnxruntime process, which does not import onnx."""

from __future__ import annotations

from typing import Any, NamedTuple


class Packed(NamedTuple):
    """A tensor of a type that numpy lacks, such as bfloat16 or int4."""

    dtype: int
    shape: tuple[int, ...]
    data: bytes


class RawRun(NamedTuple):
    outputs: list[dict[str, Any]]  # for each set of inputs
    load_seconds: float
    run_seconds: list[float]
    placement: dict[str, str]  # node name to provider
    profile: dict[str, float]  # node name to seconds


HOST = ("foldlight_passes.runtime.host", "onnxruntime")  # its module, and what messages call it
BUILDS = ("onnxruntime", "onnxruntime-openvino", "onnxruntime-directml", "onnxruntime-gpu")
CPU_PROVIDER = "CPUExecutionProvider"


class Device(NamedTuple):
    id: str
    kind: str  # "cpu", "gpu", or "software" for a GPU that the CPU imitates
    name: str
    provider: str
    missing: str = ""  # why it cannot be used
    tf32: bool = True
