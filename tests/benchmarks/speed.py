"""How fast the results of Foldlight and of its peers run, all timed in turn on one thread."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from foldlight_passes import FoldlightError, InputSpec, SpeedOptions, Workspace
from foldlight_passes.runs.baseline import find_baseline
from foldlight_passes.runs.speed.timing import timer
from tests.benchmarks.measuring import heading, line, peer_command
from tests.benchmarks.models import TRANSFORMERS

OURS = ("tune", "onnxruntime", "onnx")
PEERS = ("optimize_for_ort", "ort_transformers", "onnxsim", "onnxslim", "onnxscript")
SECONDS = 45
OPTIONS = SpeedOptions(threads=1)
_SENTENCES = {"batch_size": 2, "sequence_length": 64}


class Job(NamedTuple):
    kind: str = ""  # for onnxruntime.transformers, which takes only transformers
    inputs: InputSpec | None = None  # by default those that were exported with it


JOBS = {
    "minilm12_dynamo": Job("bert"),
    "minilm12_script": Job("bert"),
    "dinov2_dynamo": Job("vit"),
    "smollm_dynamo": Job("gpt2"),
    "resnet50_dynamo": Job(),
    "minilm": Job("bert", InputSpec(sizes=_SENTENCES)),
    "minilm_quantized": Job("bert", InputSpec(sizes=_SENTENCES)),
    "ocr_det": Job("", InputSpec(sizes={"x:2": 320, "x:3": 320})),
    "ocr_cls": Job("", InputSpec(sizes={"x:2": 48, "x:3": 192})),
    "piper": Job("", InputSpec(typed={"scales": [0, 1, 0], "input_lengths": [16]})),
}


class Result(NamedTuple):
    ratio: object
    kernels: int
    nodes: int


def optimized(source, tool, job, inputs, target):
    """Write one tool's result. Gives the optimizers to switch off, or None if the tool failed."""
    if tool == "ort_transformers" and not job.kind:
        return None
    if tool in PEERS:
        kind = [job.kind] if tool == "ort_transformers" else []
        finished = subprocess.run(peer_command(tool, source, target, *kind), capture_output=True)
        return None if finished.returncode else ()
    with Workspace(source) as workspace:
        disabled = ()
        if tool == "tune":
            disabled = workspace.tune(inputs, OPTIONS).disabled_optimizers
        else:
            workspace.set("target", tool)
            workspace.optimize()
        workspace.save(target)
    return disabled


def is_right(timing, entrant, feeds, expected):
    """The same loose test for all: quantized models amplify the last bit."""
    try:
        found = timing.outputs(entrant, feeds)
    except FoldlightError:
        return False
    return all(
        name in found
        and found[name].shape == value.shape
        and np.linalg.norm(found[name] - value) <= 0.02 * np.linalg.norm(value)
        for name, value in expected.items()
    )


def node_count(path):
    with Workspace(path) as workspace:
        return workspace.node_count


def race(source, job, folder):
    inputs = job.inputs or InputSpec(file=source.with_suffix(".npz"))
    with Workspace(source) as workspace:
        feeds = find_baseline(workspace.runner.subject(), inputs).feeds[0]
        with timer(workspace.stepper, workspace.saver, OPTIONS, workspace.stepper.ort) as timing:
            entrants = [timing.entrant("original", source)]
            expected = timing.outputs(entrants[0], feeds)
            for tool in (*OURS, *PEERS):
                print(f"{source.stem}: {tool}", file=sys.stderr)
                target = folder / f"{tool}.onnx"
                disabled = optimized(source, tool, job, inputs, target)
                if disabled is None:
                    continue
                entrant = timing.entrant(tool, target)
                deployment = entrant.deployment._replace(disabled_optimizers=disabled)
                entrant = entrant._replace(deployment=deployment)
                if is_right(timing, entrant, feeds, expected):
                    entrants.append(entrant)
                timing.keep_loaded([])
            benchmark = timing.compare(entrants, feeds, SECONDS, "Timing")
            print(benchmark.setup, benchmark.caveat, file=sys.stderr)
            timing.keep_loaded([])
            return {
                each.name: Result(
                    speed.ratio, timing.kernels(each), node_count(each.deployment.path)
                )
                for each, speed in zip(entrants, benchmark.models, strict=True)
            }


def row(name, found, tools, cell):
    line(name, *(cell(found[tool]) if tool in found else "" for tool in tools))


def main(path_of):
    tools = (*OURS, *PEERS)
    results = {}
    heading("Time", *tools)
    for name, job in JOBS.items():
        with tempfile.TemporaryDirectory() as folder:
            results[name] = race(path_of(name).resolve(), job, Path(folder))
        row(name, results[name], tools, lambda result: f"{result.ratio.value:.2f}")
    means = []
    for tool in tools:
        ratios = [results[name][tool].ratio.value for name in TRANSFORMERS if tool in results[name]]
        means.append(statistics.geometric_mean(ratios) if len(ratios) == len(TRANSFORMERS) else "")
    line("Geometric mean of the first four", *means)
    margins = [
        each.ratio.high / each.ratio.value - 1 for row in results.values() for each in row.values()
    ]
    print(f"\nMargins: median {statistics.median(margins):.1%}, largest {max(margins):.1%}")
    counted = ("original", *tools)
    heading("Kernels (nodes)", *counted)
    for name, found in results.items():
        row(name, found, counted, lambda result: f"{result.kernels:,} ({result.nodes:,})")
