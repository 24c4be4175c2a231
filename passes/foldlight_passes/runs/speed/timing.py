"""Times model files against each other, on one set of inputs."""

from __future__ import annotations

import importlib.metadata
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

import onnx

from foldlight_passes.data.speed import Benchmark, Ratio, Setup, Speed, SpeedOptions
from foldlight_passes.ort.api import OrtApi, OrtWorker
from foldlight_passes.ort.failures import RunFailed, complaint, shapes_given
from foldlight_passes.ort.optimizer_log import read_log
from foldlight_passes.ort.packed import Deployment, Feeds, Outputs, Rounds
from foldlight_passes.runs.compare import as_array
from foldlight_passes.runs.speed.intervals import (
    FEWEST_BLOCKS,
    MOST_BLOCKS,
    median_time,
    ratio_to_first,
)
from foldlight_passes.steps.saver import Saver
from foldlight_passes.steps.stepper import Stepper
from foldlight_passes.support.errors import Cancelled, FoldlightError
from foldlight_passes.support.process import ChildDied
from foldlight_passes.support.scratch import Scratch

T = TypeVar("T")

_MOST_RELOADING = 0.5  # of a block's time


class Entrant(NamedTuple):
    """A model in a benchmark."""

    name: str
    deployment: Deployment


class Timer:
    """One benchmark or one tuning: its options, its temporary files and its loaded models."""

    def __init__(
        self, stepper: Stepper, saver: Saver, options: SpeedOptions, folder: Path, worker: OrtWorker
    ) -> None:
        self.stepper = stepper
        self._worker = worker
        self.options = options
        self.device = stepper.driver.evaluator.device(options.device)
        self._saver = saver
        self._folder = folder

    def entrant(self, name: str, path: Path) -> Entrant:
        options = self.options
        return Entrant(name, Deployment(path, self.device, options.threads, options.optimize))

    def copy_of_model(self, name: str) -> Entrant:
        """Write the model as it is at this moment, just as it would be saved."""
        path = self._new_folder() / "model.onnx"
        self._saver.write(path, self._saver.serialize, durable=False)
        return self.entrant(name, path)

    def copy_at(self, position: int, name: str) -> Entrant:
        with self.stepper.visiting(position):
            return self.copy_of_model(name)

    def discard(self, entrant: Entrant) -> None:
        """Remove a copy. A large model would soon fill the disk."""
        shutil.rmtree(entrant.deployment.path.parent, ignore_errors=True)

    def _new_folder(self) -> Path:
        try:
            return Path(tempfile.mkdtemp(dir=self._folder))
        except OSError as error:
            raise FoldlightError(f"Cannot make a temporary folder: {error.strerror}.") from error

    def call(self, use: Callable[[OrtApi], T]) -> T:
        return self._worker.call(use, cancelled=self.stepper.monitor.is_stopped)

    def keep_loaded(self, entrants: Iterable[Entrant]) -> None:
        models = [entrant.deployment for entrant in entrants]
        self.call(lambda ort: ort.keep_timed(models=models))

    def outputs(self, entrant: Entrant, feeds: Feeds) -> Outputs:
        """Run a model once. It stays loaded. Raises RunFailed, with the model's name."""
        try:
            return self.call(lambda ort: ort.run_timed(model=entrant.deployment, feeds=feeds))
        except Cancelled:
            raise
        except FoldlightError as error:
            text = complaint(str(error), str)
            raise RunFailed(
                f"Could not run {entrant.name}: {text}.{shapes_given(feeds)}"
            ) from error

    def setup(self, feeds: Feeds) -> Setup:
        return Setup(
            device=self.device,
            threads=self.options.threads,
            optimize=self.options.optimize,
            shapes={name: as_array(value).shape for name, value in feeds.items()},
            machine=self.call(lambda ort: ort.machine()),
            foldlight=importlib.metadata.version("foldlight"),
        )

    def compare(
        self, entrants: Sequence[Entrant], feeds: Feeds, seconds: float, title: str
    ) -> Benchmark:
        """Time the models in blocks. Those that load quickly are loaded anew for each block."""
        models = [entrant.deployment for entrant in entrants]
        block_seconds = seconds / MOST_BLOCKS
        blocks: list[Rounds] = []
        spent = 0.0
        self.keep_loaded([])
        while len(blocks) < FEWEST_BLOCKS or (len(blocks) < MOST_BLOCKS and spent < seconds):
            self.stepper.monitor.report(f"{title}: {min(spent / seconds, 0.99):.0%}")
            if blocks and blocks[0].load_seconds < _MOST_RELOADING * block_seconds:
                self.keep_loaded([])
            try:
                block = self.call(
                    lambda ort: ort.time_in_turn(models=models, feeds=feeds, seconds=block_seconds)
                )
            except Cancelled:
                raise
            except FoldlightError:
                for entrant in entrants:  # the one that fails alone gets the blame
                    self.outputs(entrant, feeds)
                raise
            blocks.append(block)
            spent += block.wall_seconds
        times = [block.seconds for block in blocks]
        speeds = [
            Speed(
                entrant.name,
                median_time(times, index),
                ratio_to_first(times, index) if index else Ratio(),
            )
            for index, entrant in enumerate(entrants)
        ]
        return Benchmark(
            setup=self.setup(feeds),
            models=tuple(speeds),
            rounds=sum(map(len, times)),
            lost_share=max(sum(block.lost_seconds for block in blocks) / spent, 0.0),
        )

    def active_optimizers(self, entrant: Entrant) -> list[str]:
        """Name the transformers of onnxruntime that change the model, in their order."""
        log = self._new_folder() / "log"
        self.call(lambda ort: ort.optimize(model=entrant.deployment, log=log))
        return read_log(log.read_bytes()).active

    def kernels(self, entrant: Entrant) -> int | None:
        """Count the nodes that are left after onnxruntime's optimizations, with those in bodies.

        The answer is None if it cannot save its graph, as when a device has compiled some nodes.
        """
        folder = self._new_folder()
        target = folder / "kernels.onnx"
        try:
            self.call(
                lambda ort: ort.optimize(model=entrant.deployment, target=target, with_data=True)
            )
            return _count_nodes(onnx.load(target, load_external_data=False).graph)
        except Cancelled:
            raise
        except FoldlightError:
            return None
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _count_nodes(graph: onnx.GraphProto) -> int:
    count = 0
    for node in graph.node:
        bodies = [attribute.g for attribute in node.attribute if attribute.HasField("g")]
        count += sum(map(_count_nodes, bodies))
        if node.op_type != "Constant":  # it is a weight, and nothing runs for it
            count += 1
    return count


@contextmanager
def timer(
    stepper: Stepper, saver: Saver, options: SpeedOptions, worker: OrtWorker
) -> Iterator[Timer]:
    """Give a Timer, and free its models and files afterwards."""
    options.require_valid()
    stepper.require_sound()
    with Scratch() as folder:
        try:
            yield Timer(stepper, saver, options, folder, worker)
        finally:
            if worker.process is not None:  # it has neither died nor been stopped
                with suppress(ChildDied):
                    worker.call(lambda ort: ort.keep_timed(models=[]))
