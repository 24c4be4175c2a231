"""The devices that run models, and the builds of onnxruntime that bring them."""

from __future__ import annotations

from typing import NamedTuple

from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import suggest

FAMILIES = ("cpu", "webgpu", "cuda", "tensorrt", "directml", "coreml")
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


def device_family(device_id: str) -> str:
    """Give `cuda` for `cuda:1`."""
    return device_id.partition(":")[0]


def find_device(devices: list[Device], name: str) -> Device:
    """Find by id. `cuda` is `cuda:0`, and `cuda:1` finds a `cuda` that says what it lacks."""
    wanted = name.lower()
    exact = [device for device in devices if wanted in (device.id, device.id.removesuffix(":0"))]
    family = [device for device in devices if device.missing and device.id == device_family(wanted)]
    if not exact and not family:
        known = (device.id for device in devices)
        raise FoldlightError(f"There is no device '{name}'.{suggest(name, known)}")
    device = (exact or family)[0]
    if device.missing:
        raise FoldlightError(f"The device '{name}' is unavailable: {device.missing}.")
    return device
