"""`foldlight bench`: times model files in turn, and compares each with the first."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from foldlight_app.cli.opening import opened
from foldlight_app.cli.running import input_spec, ratio_json, setup_json
from foldlight_app.cli.terminal import say, say_json, table
from foldlight_passes import Workspace
from foldlight_passes.data.speed import NO_DIFFERENCE, Benchmark, SpeedOptions
from foldlight_passes.support.scratch import Scratch
from foldlight_passes.support.wording import format_seconds, plural


def main(arguments: Namespace) -> int:
    inputs = input_spec(arguments)
    options = SpeedOptions(
        device=arguments.device,
        threads=arguments.threads,
        seconds=arguments.seconds,
        optimize=not arguments.no_ort_optimizations,
    )
    options.require_valid()
    with opened(arguments) as workspace, ExitStack() as stack:
        others = [_loadable(path, stack) for path in arguments.others]
        benchmark = workspace.bench(inputs, options, others)
    names = [str(path) for path in (arguments.model, *arguments.others)]
    if arguments.json:
        say_json(_as_json(benchmark, names))
    else:
        say(*_as_text(benchmark, names))
    return 0


def _loadable(path: Path, stack: ExitStack) -> Path:
    """Give a file that onnxruntime reads. Opening the model first gives our own messages."""
    if path.suffix == ".ort" and path.is_file():
        return path
    with Workspace(path) as workspace:
        if path.suffix == ".onnx":
            return path
        copy = stack.enter_context(Scratch()) / f"{path.stem}.onnx"
        workspace.save(copy)
        return copy


def _as_json(benchmark: Benchmark, names: Sequence[str]) -> dict[str, Any]:
    models = [
        {"path": name, "median": model.median, **ratio_json(model.ratio), "kernels": model.kernels}
        for name, model in zip(names, benchmark.models, strict=True)
    ]
    return {
        "setup": setup_json(benchmark.setup),
        "models": models,
        "rounds": benchmark.rounds,
        "busy": benchmark.was_busy,
        "caveat": benchmark.caveat,
    }


def _as_text(benchmark: Benchmark, names: Sequence[str]) -> list[str]:
    first = names[0]
    headlines = []
    rows = [("Model", "Median", "Kernels", "Ratio (95% interval)")]
    for index, (name, model) in enumerate(zip(names, benchmark.models, strict=True)):
        kernels = "" if model.kernels is None else f"{model.kernels:,}"
        rows.append(
            (name, format_seconds(model.median), kernels, str(model.ratio) if index else "")
        )
        if index and model.ratio.verdict == NO_DIFFERENCE:
            headlines.append(f"{name}: no measurable difference from {first}.")
        elif index:
            headlines.append(f"{name}: {model.ratio.headline} than {first}.")
    if not headlines:
        headlines = [f"{first} runs in {format_seconds(benchmark.models[0].median)}."]
    if benchmark.caveat:
        headlines.append(benchmark.caveat)
    return [
        *headlines,
        "",
        *table(rows),
        "",
        f"{plural(benchmark.rounds, 'round')} on {benchmark.setup}",
    ]
