"""What can be asked of the onnxruntime process. `host.Host` implements it."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Protocol

from foldlight_passes.data.devices import Device
from foldlight_passes.ort.packed import Feeds, Measures, Outputs
from foldlight_passes.support.process import Worker


class OrtApi(Protocol):
    """The requests of the onnxruntime process, which holds at most one loaded model."""

    def devices(self) -> list[Device]:
        """List the devices, with what is missing for those that cannot be used."""

    def evaluate(self, *, model: bytes, feeds: Feeds) -> list[Any]:
        """Run a small model once on the CPU. The loaded model stays."""

    def load_fault(self, *, model: bytes) -> str:
        """Say why onnxruntime does not load the model on the CPU; empty if it does."""

    def open_model(self, *, path: Path, device: Device, optimize: bool, profile: bool) -> None:
        """Load a model in place of the last one, so that many runs cost only one load."""

    def run(self, *, feeds: Feeds) -> Outputs:
        """Run the loaded model."""

    def measure(self, *, feeds: Feeds, repeats: int, profile: bool) -> Measures:
        """Time the loaded model on inputs that it has run before, which was the warm-up."""

    def close_model(self) -> None:
        """Free the loaded model."""

    def write_optimized(self, *, path: Path, target: Path, device: Device) -> None:
        """Save the graph that onnxruntime would run, after its own optimizations."""


OrtWorker = Worker[OrtApi]


def ort_worker() -> OrtWorker:
    """Make a worker. Its process starts with the first call."""
    return Worker("foldlight_passes.ort.host", "onnxruntime")
