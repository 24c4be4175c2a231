"""The devices that run models, and the builds of onnxruntime that bring them."""

from __future__ import annotations

from typing import NamedTuple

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
