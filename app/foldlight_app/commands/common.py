"""What the subcommands share: opening a model with its options, inputs, and tables."""

from __future__ import annotations

import json
import math
import sys
import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from foldlight_passes import FoldlightError, Workspace
from foldlight_passes.runtime.results import Comparison, InputSpec
from foldlight_passes.text import printable


def say(*lines: str) -> None:
    print(printable("\n".join(lines)))


def warn(*messages: str) -> None:
    for message in messages:
        print(f"foldlight: warning: {printable(message)}", file=sys.stderr)


def say_json(data: Any) -> None:
    print(json.dumps(data, indent=1 if sys.stdout.isatty() else None))


def table(rows: Sequence[Sequence[str]], left: int = 1) -> list[str]:
    """The first `left` columns are text; the others are numbers."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    cells = (
        (
            c.ljust(w) if i < left else c.rjust(w)
            for i, (c, w) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    )
    return ["  ".join(row).rstrip() for row in cells]


def pass_names(arguments: Namespace) -> list[str] | None:
    text = arguments.passes
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]


@contextmanager
def opened(arguments: Namespace) -> Iterator[Workspace]:
    """The model with its options applied. On a terminal, progress shows on one line."""
    shown = 0.0

    def progress(text: str) -> None:
        nonlocal shown
        if time.monotonic() - shown > 0.1:
            shown = time.monotonic()
            print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)

    with Workspace(arguments.model) as workspace:
        workspace.worker.start()  # it loads onnxruntime while the model is analysed
        if sys.stderr.isatty():
            workspace.on_progress = progress
        try:
            for path in getattr(arguments, "rules", []):
                workspace.load_rules(path)
            if history := getattr(arguments, "replay", None):
                warn(*workspace.replay(history))
            workspace.apply_settings(getattr(arguments, "settings", []))
            yield workspace
        finally:
            print("\r\x1b[K" * bool(shown), end="", file=sys.stderr, flush=True)
            warn(
                *(
                    f"{fault}. It changed nothing there."
                    for fault in workspace.driver.faults.values()
                )
            )


def _pairs(items: Sequence[str], form: str) -> dict[str, str]:
    for item in items:
        if "=" not in item:
            raise FoldlightError(f"'{item}' should have the form {form}.")
    return {
        name.strip(): value.strip() for name, _, value in (item.rpartition("=") for item in items)
    }


def input_spec(arguments: Namespace) -> InputSpec:
    sizes = _pairs(arguments.dim, "DIM=N")
    for name, text in (*sizes.items(), ("--seed", str(arguments.seed))):
        if not (text.isascii() and text.isdigit()):
            raise FoldlightError(f"'{text}' does not suit {name}: give a whole number, 0 or more.")
    lengths = {name: int(text) for name, text in sizes.items()}
    return InputSpec(
        arguments.seed, lengths, _pairs(arguments.input, "NAME=VALUE"), arguments.inputs
    )


def comparison_json(comparison: Comparison) -> dict[str, Any]:
    outputs = [
        {
            "name": entry.output, "verdict": entry.verdict, "nans": entry.nans,
            "absolute": entry.absolute if math.isfinite(entry.absolute) else None,
            "relative": entry.relative if math.isfinite(entry.relative) else None,
        }
        for entry in comparison.differences
    ]  # fmt: skip
    return {"verdict": comparison.verdict, "reason": comparison.reason, "outputs": outputs}
