"""The devices that are really there. It runs in the onnxruntime process."""

from __future__ import annotations

import ctypes
import importlib.metadata
import sys
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import onnxruntime as ort

from foldlight_passes.data.devices import (
    BUILDS,
    CPU,
    CPU_PROVIDER,
    CUDA_PROVIDER,
    DIRECTML_IS_OLD,
    Device,
)

_WEBGPU = "WebGpuExecutionProvider"
_TENSORRT = "TensorrtExecutionProvider"
_DIRECTML = "DmlExecutionProvider"
_COREML = "CoreMLExecutionProvider"


class _Other(NamedTuple):
    """A provider that only some builds of onnxruntime have."""

    provider: str
    platforms: tuple[str, ...]
    needs: str


_NEEDS_GPU_BUILD = "it needs onnxruntime-gpu; run `foldlight devices --use onnxruntime-gpu`"
_OTHERS = {
    "cuda": _Other(CUDA_PROVIDER, ("linux", "win32"), _NEEDS_GPU_BUILD),
    "tensorrt": _Other(_TENSORRT, ("linux", "win32"), _NEEDS_GPU_BUILD),
    "directml": _Other(_DIRECTML, ("win32",), f"it needs onnxruntime-directml, {DIRECTML_IS_OLD}"),
    "coreml": _Other(
        _COREML, ("darwin",), "it needs onnxruntime; run `foldlight devices --use onnxruntime`"
    ),
}


class _WebGpu(NamedTuple):
    """The WebGPU adapter, or else what is missing."""

    adapter: Any = None
    missing: str = ""


@cache
def _webgpu() -> _WebGpu:
    try:
        import onnxruntime_ep_webgpu as plugin

        ort.register_execution_provider_library("webgpu", plugin.get_library_path())
    except ImportError:
        return _WebGpu(missing="the package onnxruntime-ep-webgpu is not installed")
    except Exception as error:  # onnxruntime's errors share no narrower base
        return _WebGpu(missing=f"the WebGPU plugin did not load: {error}")
    adapters = [device for device in ort.get_ep_devices() if device.ep_name == _WEBGPU]
    if not adapters:
        return _WebGpu(missing="no GPU with a Vulkan, Direct3D 12 or Metal driver was found")
    return _WebGpu(adapters[0])


@cache
def _cuda_names() -> list[str]:
    """Ask the driver for the GPUs: onnxruntime lists its CUDA provider on any machine."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return []
    count = ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return []
    names = []
    for index in range(count.value):
        name = ctypes.create_string_buffer(256)
        driver.cuDeviceGetName(name, len(name), index)
        names.append(name.value.decode(errors="replace"))
    return names


def _clash() -> str:
    """Give advice if several builds of onnxruntime are installed."""
    installed = {
        (dist.name or "").lower().replace("_", "-") for dist in importlib.metadata.distributions()
    }
    builds = [build for build in BUILDS if build in installed]
    if len(builds) < 2:
        return ""
    kept = "onnxruntime-gpu" if "onnxruntime-gpu" in builds else "onnxruntime"
    return (
        f"{' and '.join(builds)} are both installed and overwrite each other's files; run "
        f"`foldlight devices --use {kept}`"
    )


def devices() -> list[Device]:
    """List the devices, and those that are unavailable too, each with what it lacks."""
    found = [CPU]
    adapter, missing = _webgpu()
    if missing:
        found.append(Device("webgpu", "gpu", "WebGPU", _WEBGPU, missing))
    elif adapter.device.type == ort.OrtHardwareDeviceType.CPU:
        found.append(
            Device("webgpu", "software", "WebGPU on a software adapter (the CPU)", _WEBGPU)
        )
    else:  # the plugin picks the physical GPU itself, so none is promised
        found.append(Device("webgpu", "gpu", "WebGPU (the GPU that the system picks)", _WEBGPU))
    for name, other in _OTHERS.items():
        found += _other_devices(name, other)
    return found


def _other_devices(name: str, other: _Other) -> list[Device]:
    title = other.provider.removesuffix("ExecutionProvider")
    device = Device(name, "gpu", title, other.provider)
    if other.provider not in ort.get_available_providers():
        if sys.platform not in other.platforms:
            return []
        return [device._replace(missing=_clash() or other.needs)]
    if other.provider not in (CUDA_PROVIDER, _TENSORRT):
        return [device]
    cards = [
        device._replace(id=f"{name}:{index}", name=f"{card} ({title})")
        for index, card in enumerate(_cuda_names())
    ]
    return cards or [device._replace(missing="no NVIDIA driver or GPU was found")]


def provider_chain(device: Device) -> list[tuple[str, dict[str, str]]]:
    """The providers with their options, in the order in which they are offered each node."""
    index = device.id.partition(":")[2]
    card = {"device_id": index} if index else {}
    cuda = (CUDA_PROVIDER, card if device.tf32 else card | {"use_tf32": "0"})
    chain = []
    if device.provider == CUDA_PROVIDER:
        chain = [cuda]
    elif device.provider == _TENSORRT:  # what TensorRT leaves should stay on the same GPU
        chain = [(_TENSORRT, card), cuda]
    elif device.provider == _COREML:  # the default format, NeuralNetwork, has no float16
        chain = [(_COREML, {"ModelFormat": "MLProgram"})]
    elif device.provider != CPU_PROVIDER:
        chain = [(device.provider, card)]
    return [*chain, (CPU_PROVIDER, {})]


def open_session(
    model: Path | bytes, options: Any, device: Device, disabled_optimizers: Collection[str] = ()
) -> Any:
    """Load a model on a device. Where onnxruntime would only warn of a provider, this raises."""
    chain = None
    if device.provider == _WEBGPU:
        options.add_provider_for_devices([_webgpu().adapter], {})
    else:
        chain = provider_chain(device)
    if device.provider in (CUDA_PROVIDER, _TENSORRT):
        ort.preload_dlls()
    if device.provider == _DIRECTML:
        options.enable_mem_pattern = False
    session = ort.InferenceSession(
        model, options, chain, enable_fallback=0, disabled_optimizers=set(disabled_optimizers)
    )
    if device.provider not in session.get_providers():
        raise RuntimeError(
            f"{device.name} did not load: its libraries (such as CUDA and cuDNN) are missing."
        )
    return session
