"""`foldlight diff`: compares two models by structure, weights and outputs."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

from foldlight_app.cli import answers
from foldlight_app.cli.running import comparison_json, input_spec
from foldlight_app.cli.terminal import indented, say, say_json, showing_progress, table
from foldlight_passes import RunOptions, Workspace
from foldlight_passes.compare.diffing import diff
from foldlight_passes.data.reports import DiffEntry, DiffKind, ModelDiff
from foldlight_passes.support.wording import shorten

_MOST_LINES = 40  # in a section


def main(arguments: Namespace) -> int:
    with Workspace(arguments.a) as left, Workspace(arguments.b) as right:
        inputs = input_spec(arguments)
        with showing_progress(left.stepper.monitor):
            right.stepper.monitor.follow(left.stepper.monitor)
            found = diff(left.runner, right.runner, inputs, RunOptions(arguments.device))
            leftovers = right.explainer.leftovers() if arguments.why else []
            blockers = right.explainer.ranked_blockers(inputs) if arguments.why else []
    if arguments.json:
        data = _as_json(found)
        if arguments.why:
            data["leftovers"] = [answers.leftover_json(row) for row in leftovers]
            data["blockers"] = [answers.blocker_json(blocker) for blocker in blockers]
        say_json(data)
    else:
        say(
            *_as_text(found),
            *answers.section("What we would remove from B", answers.leftover_lines(leftovers)),
            *answers.section("Why the rest stays", answers.blocker_lines(blockers)),
        )
    return 1 if found.differs else 0


def _entries(found: ModelDiff, kind: DiffKind) -> list[DiffEntry]:
    return [entry for entry in found.entries if entry.kind == kind]


def _as_json(found: ModelDiff) -> dict[str, Any]:
    result: dict[str, Any] = {"matched": len(found.matches)}
    for kind in DiffKind:
        result[kind] = [
            {"op": entry.op, "node": entry.name, "note": entry.note}
            for entry in _entries(found, kind)
        ]
    result["interface"] = found.interface
    result["weights"] = found.weights
    result["check"] = comparison_json(found.outputs)
    return result


def _as_text(found: ModelDiff) -> list[str]:
    lines = _section("Inputs and outputs", list(found.interface))
    lines += _section("Weights", list(found.weights))
    for kind in DiffKind:
        rows = [
            (shorten(entry.op), shorten(entry.name), entry.note) for entry in _entries(found, kind)
        ]
        lines += _section(kind.capitalize(), table(rows, text_columns=3))
    return [*lines, str(found)]


def _section(title: str, lines: list[str]) -> list[str]:
    if not lines:
        return []
    shown = lines[:_MOST_LINES]
    if len(lines) > _MOST_LINES:
        shown.append(f"and {len(lines) - _MOST_LINES:,} more; --json lists all")
    return [f"{title}:", *indented(shown), ""]
