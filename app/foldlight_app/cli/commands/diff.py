"""foldlight diff"""

from __future__ import annotations

from argparse import Namespace

from foldlight_app.cli.commands.common import comparison_json, input_spec, say, say_json, table
from foldlight_passes import RunOptions, Workspace
from foldlight_passes.compare.diffing import diff
from foldlight_passes.support.wording import shorten

_MOST_LINES = 40


def main(arguments: Namespace) -> int:
    with Workspace(arguments.a) as left, Workspace(arguments.b) as right:
        found = diff(left.runner, right.runner, input_spec(arguments), RunOptions(arguments.device))
    kinds = {
        kind: [e for e in found.entries if e.kind == kind]
        for kind in ("removed", "added", "changed")
    }
    if arguments.json:
        nodes = {
            kind: [{"op": e.op, "node": e.name, "note": e.note} for e in entries]
            for kind, entries in kinds.items()
        }
        rest = {
            "interface": found.interface,
            "weights": found.weights,
            "check": comparison_json(found.outputs),
        }
        say_json({"matched": len(found.matches), **nodes, **rest})
        return int(found.differs)
    sections = {"Inputs and outputs": list(found.interface), "Weights": list(found.weights)}
    for kind, entries in kinds.items():
        sections[kind.capitalize()] = table(
            [(shorten(e.op), shorten(e.name), e.note) for e in entries], left=3
        )
    for title, lines in sections.items():
        if lines:
            more = [f"and {len(lines) - _MOST_LINES:,} more; --json lists all"] * (
                len(lines) > _MOST_LINES
            )
            say(f"{title}:", *(f"  {line}" for line in lines[:_MOST_LINES] + more), "")
    say(str(found))
    return int(found.differs)
