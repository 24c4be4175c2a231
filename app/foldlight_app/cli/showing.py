"""The window for a script. It gets a process of its own, so notebooks need no Qt event loop."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

import onnx

from foldlight_passes import FoldlightError, Workspace
from foldlight_passes.formats import history_file
from foldlight_passes.support.process import environment
from foldlight_passes.support.scratch import Scratch
from foldlight_passes.workspace import PathName


def _arguments(source: PathName | onnx.ModelProto | Workspace, folder: Path) -> list[str]:
    """Give the arguments that open the source. What has no file yet gets one in `folder`."""
    copy = folder / "model.onnx"
    if isinstance(source, onnx.ModelProto):
        with Workspace(source) as workspace:
            workspace.save(copy)
        return [str(copy)]
    if isinstance(source, Workspace):
        original = source.stepper.model.path
        if original is None:
            original = copy
            with source.stepper.visiting(0):
                source.saver.write(copy, source.saver.serialize)
        history = copy.with_suffix(history_file.SUFFIX)
        history_file.write(source.saver.describe_history(model=original), history)
        rules = [f"--rules={file}" for file in source.stepper.passes.rule_files]
        return [str(history), *rules]
    return [str(Path(source).absolute())]


def show_in_child(
    source: PathName | onnx.ModelProto | Workspace, screenshot: PathName | None
) -> None:
    """Run `foldlight` on the source, and wait until it ends."""
    flags = []
    if screenshot:
        flags.append(f"--screenshot={Path(screenshot)}")
        if isinstance(source, Workspace):
            source.saver.protected.check(Path(screenshot))
    with Scratch() as folder:
        result = subprocess.run(
            [sys.executable, "-P", "-m", "foldlight_app", *_arguments(source, folder), *flags],
            stderr=subprocess.PIPE,
            env=environment(),
            text=True,
            errors="replace",
            check=False,
        )
    if result.returncode:
        last_line = result.stderr.strip().rpartition("\n")[2]
        raise FoldlightError(last_line.removeprefix("foldlight: "))
