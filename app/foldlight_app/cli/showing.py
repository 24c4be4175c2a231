"""The window for a script. It gets a process of its own, so notebooks need no Qt event loop."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

import onnx

from foldlight_passes import FoldlightError, Workspace
from foldlight_passes.formats import history_file
from foldlight_passes.steps.stepper import PathName
from foldlight_passes.support.process import environment
from foldlight_passes.support.scratch import Scratch


def _arguments(source: PathName | onnx.ModelProto | Workspace, folder: Path) -> list[str]:
    """What opens the source in a window. What has no file gets one in `folder`."""
    copy = folder / "model.onnx"
    if isinstance(source, onnx.ModelProto):
        with Workspace(source) as workspace:
            workspace.save(copy)
        return [str(copy)]
    if isinstance(source, Workspace):
        if source.model.path is None:
            with source.visiting(0):
                source.write(copy, source.serialize)
        history = copy.with_suffix(history_file.SUFFIX)
        history_file.write(source.describe_history(model=source.model.path or copy), history)
        return [str(history), *(f"--rules={file}" for file in source.rule_files)]
    return [str(Path(source).absolute())]


def show_in_child(
    source: PathName | onnx.ModelProto | Workspace, screenshot: PathName | None
) -> None:
    flags = []
    if screenshot:
        flags.append(f"--screenshot={Path(screenshot)}")
        if isinstance(source, Workspace):
            source.protected.check(Path(screenshot))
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
        raise FoldlightError(result.stderr.strip().rpartition("\n")[2].removeprefix("foldlight: "))
