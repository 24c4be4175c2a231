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


class Measures(NamedTuple):
    """What onnxruntime tells of a loaded model, by its own names for the nodes."""

    load_seconds: float
    run_seconds: list[float]
    placement: dict[str, str]  # node name to provider
    profile: dict[str, float]  # node name to seconds


HOST = ("foldlight_passes.runtime.host", "onnxruntime")  # its module, and what messages call it
BUILDS = ("onnxruntime", "onnxruntime-openvino", "onnxruntime-directml", "onnxruntime-gpu")
MINIMUM_VERSION = "1.32"  # of any build; pyproject.toml asks for the same
DIRECTML_IS_OLD = (
    f"whose last known release, 1.24.4, is older than the {MINIMUM_VERSION} that Foldlight needs; "
    "the device webgpu runs on the same GPUs"
)
CPU_PROVIDER = "CPUExecutionProvider"
CUDA_PROVIDER = "CUDAExecutionProvider"


class Device(NamedTuple):
    """Something that runs models, through one of onnxruntime's execution providers."""

    id: str
    kind: str  # "cpu", "gpu", or "software" for a GPU that the CPU imitates
    name: str
    provider: str
    missing: str = ""  # why it cannot be used
    tf32: bool = True


CPU = Device("cpu", "cpu", "CPU", CPU_PROVIDER)
