"""What the commands that run a model share: its inputs from flags, and results as JSON."""

from __future__ import annotations

import math
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from foldlight_passes.data.results import Comparison, InputSpec, whole_number
from foldlight_passes.data.speed import Ratio, Setup
from foldlight_passes.support.errors import FoldlightError


def input_spec(arguments: Namespace) -> InputSpec:
    lengths = _assignments(arguments.dim, "DIM=N")
    return InputSpec(
        seed=whole_number("--seed", str(arguments.seed)),
        sizes={name: whole_number(name, text) for name, text in lengths.items()},
        typed=_assignments(arguments.input, "NAME=VALUE"),
        file=arguments.inputs,
    )


def _assignments(items: Sequence[str], form: str) -> dict[str, str]:
    values = {}
    for item in items:
        name, equals, value = item.rpartition("=")
        if not equals:
            raise FoldlightError(f"'{item}' should have the form {form}.")
        values[name.strip()] = value.strip()
    return values


def comparison_json(comparison: Comparison) -> dict[str, Any]:
    outputs = [
        {
            "name": difference.output,
            "verdict": difference.verdict,
            "nans": difference.nans,
            "absolute": _json_number(difference.absolute),
            "relative": _json_number(difference.relative),
        }
        for difference in comparison.differences
    ]
    return {"verdict": comparison.verdict, "reason": comparison.reason, "outputs": outputs}


def _json_number(number: float) -> float | None:
    """JSON has no infinity and no NaN."""
    return number if math.isfinite(number) else None


def ratio_json(ratio: Ratio) -> dict[str, Any]:
    return {"ratio": ratio.value, "interval": [ratio.low, ratio.high], "verdict": ratio.verdict}


def setup_json(setup: Setup) -> dict[str, Any]:
    return {
        "device": setup.device.id,
        "processor": setup.machine.processor,
        "cores": setup.machine.cores,
        "threads": setup.threads,
        "ort_optimizations": setup.optimize,
        "shapes": setup.shapes,
        "versions": {"onnxruntime": setup.machine.onnxruntime, "foldlight": setup.foldlight},
    }
