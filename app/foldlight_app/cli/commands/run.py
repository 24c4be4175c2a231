"""`foldlight run`: runs a model, and prints its time and the shapes of its outputs."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

from foldlight_app.cli.opening import opened
from foldlight_app.cli.running import input_spec
from foldlight_app.cli.terminal import say, say_json, table, warn
from foldlight_passes.data.results import RunOptions, RunResult
from foldlight_passes.support.wording import shorten

_TIMED_RUNS = 10
_SLOWEST_SHOWN = 15


def main(arguments: Namespace) -> int:
    inputs = input_spec(arguments)
    options = RunOptions(
        device=arguments.device,
        repeats=_TIMED_RUNS,
        optimize=arguments.ort_optimizations,
        profile=arguments.profile,
    )
    with opened(arguments, lambda workspace: [arguments.save_outputs]) as workspace:
        result = workspace.run(inputs, options)
        if arguments.save_outputs:
            warn(*workspace.runner.save_outputs(arguments.save_outputs))
    if arguments.json:
        say_json(_as_json(result))
    else:
        say(*_as_text(result))
    return 0


def _as_json(result: RunResult) -> dict[str, Any]:
    return {
        "device": result.device.id,
        "outputs": [output._asdict() for output in result.outputs],
        "lengths": result.lengths,
        "placement": result.placement,
        "seconds": {"load": result.timing.load, "median": result.timing.median},
        "profile": [
            {"node": node.name, "op": node.op, "seconds": node.seconds} for node in result.profile
        ],
    }


def _as_text(result: RunResult) -> list[str]:
    lines = [f"Ran on {result.device.name} in {result.timing}.", result.placement_text]
    if result.lengths:
        lines.append(result.lengths_text)
    outputs = [
        (shorten(output.name), output.dtype, str(list(output.shape))) for output in result.outputs
    ]
    lines += ["", *table(outputs, text_columns=3)]
    if result.profile:
        slowest = [
            (shorten(node.name), node.op, f"{node.seconds * 1e3:.3f} ms")
            for node in result.profile[:_SLOWEST_SHOWN]
        ]
        lines += ["", *table(slowest, text_columns=2)]
    return lines
