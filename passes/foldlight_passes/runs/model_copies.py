"""Temporary files with the model at some position of its history, for onnxruntime to load."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from foldlight_passes.ort import exports
from foldlight_passes.ort.exports import Override, Tap
from foldlight_passes.steps.saver import Saver
from foldlight_passes.steps.stepper import Stepper
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.scratch import Scratch

_KEPT_COPIES = 2  # a check goes back and forth between two models


class ModelCopies:
    """Writes the copies, and keeps the last few. The Runner owns it."""

    def __init__(self, stepper: Stepper, saver: Saver) -> None:
        self._stepper = stepper
        self._saver = saver
        self._scratch: Scratch | None = None
        self._paths: dict[object, Path] = {}  # the one used last comes last

    def close(self) -> None:
        """Remove the files."""
        if self._scratch:
            self._scratch.close()
        self._scratch = None
        self._paths = {}

    def _new_folder(self) -> Path:
        """Make an empty folder, which lasts until `close`."""
        if self._scratch is None:
            self._scratch = Scratch()
        try:
            return Path(tempfile.mkdtemp(dir=self._scratch.path))
        except OSError as error:
            raise FoldlightError(f"Cannot make a temporary folder: {error.strerror}.") from error

    def at(
        self, position: int, taps: Sequence[Tap], overrides: Sequence[Override], profile: bool
    ) -> Path:
        """Give a file with the model at this position, and these added outputs and inputs."""
        stepper = self._stepper
        tell_calls_apart = profile and bool(stepper.model.functions or position != stepper.position)
        key = (stepper.history.state_at(position), tuple(taps), tuple(overrides), tell_calls_apart)
        path = self._paths.pop(key, None)
        if path is None:
            self._make_room()
            path = self._new_folder() / "model.onnx"
            with stepper.visiting(position):
                serialize = exports.for_running(
                    stepper.driver.analysis, taps, overrides, tell_calls_apart
                )
                self._saver.write(path, serialize, durable=False)
        self._paths[key] = path
        return path

    def _make_room(self) -> None:
        while len(self._paths) >= _KEPT_COPIES:
            oldest = self._paths.pop(next(iter(self._paths)))
            shutil.rmtree(oldest.parent, ignore_errors=True)
