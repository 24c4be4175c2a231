"""What can be asked of the onnxruntime process. `host.Host` implements it."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Protocol

from foldlight_passes.data.devices import Device
from foldlight_passes.data.speed import Machine
from foldlight_passes.ort.packed import Deployment, Feeds, Measures, Outputs, Rounds
from foldlight_passes.support.process import Worker


class OrtApi(Protocol):
    """The requests of the onnxruntime process, which holds at most one loaded model."""

    def devices(self) -> list[Device]:
        """List the devices, with what is missing for those that cannot be used."""

    def evaluate(self, *, model: bytes, feeds: Feeds) -> list[Any]:
        """Run a small model once on the CPU. The loaded model stays."""

    def load_fault(self, *, model: bytes) -> str:
        """Say why onnxruntime does not load the model on the CPU; empty if it does."""

    def has_kernel(self, *, model: bytes, device: Device) -> bool:
        """Tell whether a model of one node loads on a device, with no help from the CPU."""

    def open_model(self, *, model: Deployment, profile: bool) -> None:
        """Load a model in place of the last one, so that many runs cost only one load."""

    def run(self, *, feeds: Feeds) -> Outputs:
        """Run the loaded model."""

    def measure(self, *, feeds: Feeds, repeats: int, profile: bool) -> Measures:
        """Time the loaded model on inputs that it has run before, which was the warm-up."""

    def close_model(self) -> None:
        """Free the loaded model."""

    # Timing. These models are held apart from the loaded one.

    def machine(self) -> Machine:
        """Describe the processor and the runtime."""

    def provider_chain(self, *, device: Device) -> list[tuple[str, dict[str, str]]]:
        """List the providers that a session on this device gets, with their options."""

    def time_in_turn(self, *, models: list[Deployment], feeds: Feeds, seconds: float) -> Rounds:
        """Run each model once a round, for this long but at least once. They stay loaded."""

    def run_timed(self, *, model: Deployment, feeds: Feeds) -> Outputs:
        """Run a model in the session that it is timed in."""

    def keep_timed(self, *, models: list[Deployment]) -> None:
        """Free all timed models but these."""

    # onnxruntime's own optimizer

    def optimize(
        self,
        *,
        model: Deployment,
        target: Path | None = None,
        log: Path | None = None,
        with_data: bool = False,
    ) -> None:
        """Load a model, and save the graph that the session would run, or its log, or both.

        Weights that stay as they are keep naming their data file, unless `with_data` copies them.
        """

    def output_shapes(self, *, model: Deployment) -> dict[str, list[int | str | None]]:
        """Give the shapes that onnxruntime has for the inputs and outputs."""


OrtWorker = Worker[OrtApi]


def ort_worker() -> OrtWorker:
    """Make a worker. Its process starts with the first call."""
    return Worker("foldlight_passes.ort.host", "onnxruntime")
