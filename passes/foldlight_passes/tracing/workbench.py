"""Has onnxruntime optimize one model, again and again, with different transformers switched off."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from itertools import count
from pathlib import Path
from typing import NamedTuple, TypeVar

import onnx

from foldlight_passes.data.devices import Device
from foldlight_passes.data.trace import Level
from foldlight_passes.formats import save as saving
from foldlight_passes.model.graph import Node
from foldlight_passes.ort.api import OrtApi
from foldlight_passes.ort.failures import RunFailed, complaint
from foldlight_passes.ort.optimizer_log import OptimizerLog, read_log
from foldlight_passes.ort.packed import Deployment, Feeds, Outputs
from foldlight_passes.steps.stepper import Stepper
from foldlight_passes.support.data_file import data_path
from foldlight_passes.support.errors import Cancelled, FoldlightError
from foldlight_passes.support.scratch import Scratch

T = TypeVar("T")

_LARGEST_WITHOUT_DATA = 900 * 2**20  # float16 weights may double, and a model must stay below 2 GB


class Attempt(NamedTuple):
    """One load of the model."""

    graph: Path | None  # as onnxruntime would run it; None if it failed, or was not asked for
    log: OptimizerLog
    failure: str = ""


class Workbench:
    """A copy of a model in a temporary folder, and what onnxruntime makes of it there.

    The weights lie in one data file that all the results share, which makes each load quick.
    The folder goes on `close`, or with this object.
    """

    def __init__(
        self, stepper: Stepper, serialize: saving.Serialize, device: Device, level: Level
    ) -> None:
        self._stepper = stepper
        self._scratch = Scratch()
        self._numbers = count(1)
        self._is_huge = stepper.model.constant_bytes > _LARGEST_WITHOUT_DATA
        self.device = device
        self.level = level
        self.source = self._scratch.path / "source.onnx"
        self.weights = data_path(self.source).resolve()
        with saving.staged(serialize, self.source, with_data=True, durable=False) as staged:
            staged.commit()

    def close(self) -> None:
        self._scratch.close()

    def _new_path(self, suffix: str) -> Path:
        return self._scratch.path / f"{next(self._numbers)}{suffix}"

    def _call(self, use: Callable[[OrtApi], T]) -> T:
        """Raises RunFailed, also if the process dies."""
        try:
            return self._stepper.ort.call(use, cancelled=self._stepper.monitor.is_stopped)
        except Cancelled:
            raise
        except FoldlightError as error:
            raise RunFailed(self.readable(str(error))) from error

    def readable(self, message: str) -> str:
        """Trim one of onnxruntime's messages, and let it name the nodes as the user does."""

        def label(key: int) -> str:
            node = self._stepper.item(key)
            return node.label if isinstance(node, Node) else "?"

        return complaint(message, label)

    def deployment(self, disabled: Collection[str] = ()) -> Deployment:
        return Deployment(self.source, self.device, 1, True, tuple(disabled), self.level)

    def unoptimized(self, path: Path | None = None) -> Deployment:
        return Deployment(path or self.source, self.device, threads=1, optimize=False)

    def attempt(self, model: Deployment, saved: bool = True, logged: bool = False) -> Attempt:
        target = self._new_path(".onnx") if saved else None
        log = self._new_path(".log") if logged else None
        failure = ""
        try:
            self._call(
                lambda ort: ort.optimize(
                    model=model, target=target, log=log, with_data=self._is_huge
                )
            )
        except RunFailed as error:
            failure = str(error)
        text = log.read_bytes() if log and log.exists() else b""
        return Attempt(None if failure else target, read_log(text), failure)

    def run(self, model: Deployment, feeds: Iterable[Feeds]) -> list[Outputs]:
        """Raises RunFailed."""

        def run_once(each: Feeds) -> Outputs:
            return self._call(lambda ort: ort.run_timed(model=model, feeds=each))

        try:
            return [run_once(each) for each in feeds]
        finally:
            if self._stepper.ort.process is not None:  # it has neither died nor been stopped
                self._stepper.ort.call(lambda ort: ort.keep_timed(models=[]))

    def with_outputs(self, graph: Path, names: Iterable[str]) -> Deployment:
        """Copy a model of this folder. Those of the values that it computes become outputs too."""
        proto = onnx.load(graph, load_external_data=False)
        computed = {name for node in proto.graph.node for name in node.output}
        inner = computed - {output.name for output in proto.graph.output}
        for name in dict.fromkeys(names):
            if name in inner:
                proto.graph.output.add(name=name)
        path = self._new_path(".onnx")
        path.write_bytes(proto.SerializeToString())
        return self.unoptimized(path)

    def known_shapes(self, graph: Path, names: Iterable[str]) -> dict[str, list[int | str | None]]:
        """Ask onnxruntime what it knows of the shapes of these values. Raises RunFailed."""
        model = self.with_outputs(graph, names)
        return self._call(lambda ort: ort.output_shapes(model=model))
