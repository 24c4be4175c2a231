"""The answers of Why as text and as JSON, for the commands that give them."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Sequence
from typing import Any

from foldlight_app.cli.terminal import indented, table
from foldlight_passes.data.reports import Blocker, ControlFlow, Leftover, Remedy, RootCause
from foldlight_passes.support.wording import shorten

_LONGEST_TEXT_PATH = 6
_MOST_ROWS = 25
_MOST_WITHOUT_REMEDY = 8


def section(title: str, lines: list[str]) -> list[str]:
    return ["", title, *indented(lines)] if lines else []


def cause_json(cause: RootCause) -> dict[str, Any]:
    return {
        "code": cause.code,
        "subject": cause.subject,
        "message": cause.message,
        "path": [link.text for link in cause.path],
    }


def cause_lines(causes: Iterable[RootCause]) -> list[str]:
    lines = []
    for cause in causes:
        lines.append(f"[{cause.code}] {cause.message}")
        names = [shorten(link.text, 40) for link in cause.path]
        if len(names) > _LONGEST_TEXT_PATH:
            left_out = names[3:-2]
            names[3:-2] = [f"({len(left_out)} more)"]
        if len(names) > 1:
            lines.append(f"    {' -> '.join(names)}")
    return lines


def remedy_json(remedy: Remedy | None) -> dict[str, Any] | None:
    if remedy is None:
        return None
    return {"message": remedy.message, "flags": remedy.flags, "folds": remedy.folds}


def remedy_lines(remedies: Iterable[Remedy]) -> list[str]:
    return [line for each in remedies for line in (each.message, f"    {shlex.join(each.flags)}")]


def blocker_json(blocker: Blocker) -> dict[str, Any]:
    return {
        "code": blocker.code,
        "subject": blocker.subject,
        "nodes": len(blocker.nodes),
        "remedy": remedy_json(blocker.remedy),
    }


def blocker_lines(blockers: Sequence[Blocker]) -> list[str]:
    if not blockers:
        return []
    rows = [("Cause", "Subject", "Remedy", "Holds", "Removes")]
    curable = sum(blocker.remedy is not None for blocker in blockers)
    shown = blockers[: min(curable + _MOST_WITHOUT_REMEDY, _MOST_ROWS)]
    for blocker in shown:
        remedy = blocker.remedy
        flags = shorten(shlex.join(remedy.flags)) if remedy else ""
        removes = f"{remedy.folds:,}" if remedy else ""
        rows.append(
            (blocker.code, shorten(blocker.subject), flags, f"{len(blocker.nodes):,}", removes)
        )
    legend = "Holds: nodes that it keeps from folding. Removes: nodes that its remedy would save."
    return [*table(rows, text_columns=3), *_rest(blockers, len(shown)), legend]


def control_flow_json(row: ControlFlow) -> dict[str, Any]:
    return {"node": row.name, "op": row.op, "message": row.cause, "remedy": remedy_json(row.remedy)}


def control_flow_lines(rows: Sequence[ControlFlow]) -> list[str]:
    lines = []
    for row in rows:
        remedy = remedy_lines([row.remedy]) if row.remedy else ["No option removes it."]
        lines += [f"{row.op} {shorten(row.name, 80)}", *indented([row.cause, *remedy])]
    return lines


def leftover_json(row: Leftover) -> dict[str, Any]:
    return {
        "rule": row.rule,
        "nodes": len(row.nodes),
        "operators": row.operators,
        "remedy": remedy_json(row.remedy),
    }


def leftover_lines(rows: Sequence[Leftover]) -> list[str]:
    if not rows:
        return []
    cells = [("Rule", "Operators", "Flags", "Nodes")]
    for row in rows[:_MOST_ROWS]:
        cells.append((row.rule, row.operators, shlex.join(row.remedy.flags), f"{len(row.nodes):,}"))
    return table(cells, text_columns=3) + _rest(rows, _MOST_ROWS)


def _rest(rows: Sequence[object], shown: int) -> list[str]:
    return [f"and {len(rows) - shown:,} more"] if len(rows) > shown else []
