"""Collects what a walkthrough holds. Its verdict and its times are measured afresh."""

from __future__ import annotations

import importlib.metadata
import platform

from foldlight_passes.data.reports import Handover
from foldlight_passes.data.results import DIFFERENT, Comparison, InputSpec, RunOptions
from foldlight_passes.data.speed import Benchmark, SpeedOptions
from foldlight_passes.support.errors import Cancelled, FoldlightError
from foldlight_passes.workspace import Workspace


def collect_handover(workspace: Workspace, inputs: InputSpec, options: SpeedOptions) -> Handover:
    stepper = workspace.stepper
    history = stepper.history
    end = history.detour.start if history.detour else len(history.records)
    with stepper.visiting(end):
        comparison = workspace.check(inputs, RunOptions(options.device))
        benchmark = _timed(workspace, comparison, inputs, options)
    versions = {
        "Foldlight": importlib.metadata.version("foldlight"),
        "onnxruntime": stepper.ort.call(lambda ort: ort.machine()).onnxruntime,
        "onnx": importlib.metadata.version("onnx"),
        "Python": platform.python_version(),
    }
    return Handover(
        frames=workspace.presenter.walkthrough(),
        position=end,
        before=workspace.presenter.inventory(inputs, 0),
        after=workspace.presenter.inventory(inputs, end),
        comparison=comparison,
        benchmark=benchmark,
        versions=versions,
    )


def _timed(
    workspace: Workspace, comparison: Comparison, inputs: InputSpec, options: SpeedOptions
) -> Benchmark | str:
    if comparison.after is None or comparison.verdict == DIFFERENT:
        return "Not timed, since the model is wrong or does not run."
    try:
        return workspace.bench(inputs, options)
    except Cancelled:
        raise
    except FoldlightError as error:
        return f"Not timed. {error}"
