"""foldlight run"""

from __future__ import annotations

from argparse import Namespace

from foldlight_app.cli.commands.common import input_spec, opened, say, say_json, table, warn
from foldlight_passes.data.results import RunOptions
from foldlight_passes.support.wording import shorten

_SLOWEST = 15


def main(arguments: Namespace) -> int:
    inputs = input_spec(arguments)
    options = RunOptions(arguments.device, 10, arguments.ort_optimizations, arguments.profile)
    with opened(arguments, lambda workspace: [arguments.save_outputs]) as workspace:
        result = workspace.run(inputs, options)
        if arguments.save_outputs:
            warn(*workspace.runner.save_outputs(arguments.save_outputs))
    if arguments.json:
        say_json({
            "device": result.device.id,
            "outputs": [output._asdict() for output in result.outputs],
            "lengths": result.lengths,
            "placement": result.placement,
            "seconds": {"load": result.timing.load, "median": result.timing.median},
            "profile": [{"node": t.name, "op": t.op, "seconds": t.seconds} for t in result.profile],
        })  # fmt: skip
        return 0
    say(f"Ran on {result.device.name} in {result.timing}.", result.placement_text)
    if result.lengths:
        say(result.lengths_text)
    say("")
    say(*table([(shorten(o.name), o.dtype, str(list(o.shape))) for o in result.outputs], left=3))
    if result.profile:
        rows = [
            (shorten(t.name), t.op, f"{t.seconds * 1e3:.3f} ms") for t in result.profile[:_SLOWEST]
        ]
        say("", *table(rows, left=2))
    return 0
