"""The window for a script. It gets a process of its own, so notebooks need no Qt event loop."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from pathlib import Path

import onnx

from foldlight_passes import FoldlightError, Workspace, document
from foldlight_passes.editor import PathName


def show_in_child(
    source: PathName | onnx.ModelProto | Workspace, screenshot: PathName | None
) -> None:
    with tempfile.TemporaryDirectory(prefix="foldlight-") as folder:
        path, flags = (
            Path(folder, "model.onnx"),
            ["--screenshot", str(screenshot)] if screenshot else [],
        )
        if isinstance(source, onnx.ModelProto):
            with Workspace(source) as workspace:
                workspace.save(path)
        elif isinstance(source, Workspace):
            if source.model.path is None:
                with source.visiting(0):
                    source.write(path, source.serialize)
            history = source.describe_history(model=source.model.path or path)
            document.write(history, path := path.with_suffix(document.SUFFIX))
            flags += [f"--rules={file}" for file in source.rule_files]
        else:
            path = Path(source).absolute()
        command = [sys.executable, "-P", "-m", "foldlight_app", str(path), *flags]
        result = subprocess.run(
            command, stderr=subprocess.PIPE, text=True, errors="replace", check=False
        )
    if result.returncode:
        raise FoldlightError(result.stderr.strip().rpartition("\n")[2].removeprefix("foldlight: "))
