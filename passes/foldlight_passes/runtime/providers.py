"""The devices that are really there. It runs in the onnxruntime process."""

from __future__ import annotations

import ctypes
import importlib.metadata
import sys
from functools import cache
from pathlib import Path
from typing import Any

import onnxruntime as ort

from foldlight_passes.runtime.packed import BUILDS, CPU_PROVIDER, Device

_WEBGPU = "WebGpuExecutionProvider"
# Providers that come with another build of onnxruntime: its package, and where it exists.
_OTHERS = {
    "cuda": ("CUDAExecutionProvider", "onnxruntime-gpu", ("linux", "win32")),
    "tensorrt": ("TensorrtExecutionProvider", "onnxruntime-gpu", ("linux", "win32")),
    "directml": ("DmlExecutionProvider", "onnxruntime-directml", ("win32",)),
    "coreml": ("CoreMLExecutionProvider", "onnxruntime", ("darwin",)),
}


@cache
def _webgpu() -> Any:
    """The adapter, or a sentence on what is missing."""
    try:
        import onnxruntime_ep_webgpu as plugin

        ort.register_execution_provider_library("webgpu", plugin.get_library_path())
    except ImportError:
        return "the package onnxruntime-ep-webgpu is not installed"
    except Exception as error:  # onnxruntime's errors share no narrower base
        return f"the WebGPU plugin did not load: {error}"
    adapters = [device for device in ort.get_ep_devices() if device.ep_name == _WEBGPU]
    return (
        adapters[0] if adapters else "no GPU with a Vulkan, Direct3D 12 or Metal driver was found"
    )


@cache
def _cuda_names() -> list[str]:
    """Asked of the driver itself: onnxruntime lists its CUDA provider on any machine."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return []
    count, names = ctypes.c_int(), []
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return []
    for index in range(count.value):
        name = ctypes.create_string_buffer(256)
        driver.cuDeviceGetName(name, len(name), index)
        names.append(name.value.decode(errors="replace"))
    return names


def _clash() -> str:
    installed = {
        (dist.name or "").lower().replace("_", "-") for dist in importlib.metadata.distributions()
    }
    builds = [build for build in BUILDS if build in installed]
    if len(builds) < 2:
        return ""
    return (
        f"{' and '.join(builds)} are both installed and overwrite each other's files; run "
        f"`foldlight devices --use {builds[-1]}`"
    )


def devices() -> list[Device]:
    """Those that are unavailable too, each with what is missing."""
    found = [Device("cpu", "cpu", "CPU", CPU_PROVIDER)]
    adapter = _webgpu()
    if isinstance(adapter, str):
        found.append(Device("webgpu", "gpu", "WebGPU", _WEBGPU, adapter))
    elif adapter.device.type == ort.OrtHardwareDeviceType.CPU:
        found.append(
            Device("webgpu", "software", "WebGPU on a software adapter (the CPU)", _WEBGPU)
        )
    else:  # the plugin picks the physical GPU itself, so none is promised
        found.append(Device("webgpu", "gpu", "WebGPU (the GPU that the system picks)", _WEBGPU))
    for name, (provider, package, platforms) in _OTHERS.items():
        title, nvidia = provider.removesuffix("ExecutionProvider"), package == "onnxruntime-gpu"
        if provider not in ort.get_available_providers():
            missing = _clash() or f"it needs {package}; run `foldlight devices --use {package}`"
            found += (
                [Device(name, "gpu", title, provider, missing)] if sys.platform in platforms else []
            )
        elif not nvidia:
            found.append(Device(name, "gpu", title, provider))
        elif cards := _cuda_names():
            found += [
                Device(f"{name}:{i}", "gpu", f"{card} ({title})", provider)
                for i, card in enumerate(cards)
            ]
        else:
            found.append(Device(name, "gpu", title, provider, "no NVIDIA driver or GPU was found"))
    return found


def open_session(path: Path, options: Any, device: Device) -> Any:
    """onnxruntime only warns when a provider does not load; here that is an error."""
    chosen: list[Any] | None = [CPU_PROVIDER]
    if device.provider == _WEBGPU:
        options.add_provider_for_devices([_webgpu()], {})
        chosen = None
    elif device.provider != CPU_PROVIDER:
        _, _, index = device.id.partition(":")
        if index:
            ort.preload_dlls()
        options.enable_mem_pattern = device.id != "directml"
        settings = {"device_id": index} if index else {}
        chosen = [
            (device.provider, settings if device.tf32 else settings | {"use_tf32": "0"}),
            CPU_PROVIDER,
        ]
    session = ort.InferenceSession(str(path), options, chosen, enable_fallback=0)
    if device.provider not in session.get_providers():
        raise RuntimeError(
            f"{device.name} did not load: its libraries (such as CUDA and cuDNN) are missing."
        )
    return session
