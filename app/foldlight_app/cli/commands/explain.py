"""`foldlight explain`: says why a node is not folded, or what holds the whole model back."""

from __future__ import annotations

import shlex
from argparse import Namespace
from typing import Any

from foldlight_app.cli.opening import opened, pass_names
from foldlight_app.cli.terminal import indented, say, say_json, table
from foldlight_passes import Workspace
from foldlight_passes.data.reports import Explanation, RootCause
from foldlight_passes.explain.origins import origin_rows
from foldlight_passes.support.wording import plural, shorten

_LONGEST_JSON_PATH = 64  # for a whole model, where full paths grow with the square of its depth
_LONGEST_TEXT_PATH = 6
_MOST_BLOCKERS = 25


def main(arguments: Namespace) -> int:
    node = arguments.node
    data: dict[str, Any] = {}
    lines: list[str] = []
    with opened(arguments) as workspace:
        if passes := pass_names(arguments):
            workspace.optimize(passes)
        if arguments.json:
            data = _model_json(workspace) if node is None else _node_json(workspace.explain(node))
        else:
            lines = _model_text(workspace) if node is None else _node_text(workspace, node)
    if arguments.json:
        say_json(data)
    else:
        say(*lines)
    return 0


def _node_json(explanation: Explanation) -> dict[str, Any]:
    causes = [
        {
            "code": cause.code,
            "subject": cause.subject,
            "message": cause.message,
            "path": [link.text for link in cause.path],
        }
        for cause in explanation.causes
    ]
    remedies = [
        {"message": remedy.message, "flags": remedy.flags, "folds": remedy.folds}
        for remedy in explanation.remedies
    ]
    return {
        "node": explanation.node,
        "op": explanation.op,
        "outputs": explanation.outputs,
        "verdict": explanation.verdict,
        "message": explanation.sentence,
        "later": explanation.later,
        "causes": causes,
        "remedies": remedies,
        "patterns": [{"rule": row.label, "message": row.text} for row in explanation.patterns],
    }


def _model_json(workspace: Workspace) -> dict[str, Any]:
    forecast = workspace.explainer.forecast
    nodes = [_node_json(forecast.explain(node, _LONGEST_JSON_PATH)) for node in forecast.nodes]
    blockers = [
        {"code": blocker.code, "subject": blocker.subject, "nodes": len(blocker.nodes)}
        for blocker in forecast.blockers()
    ]
    return {"nodes": nodes, "blockers": blockers}


def _section(title: str, lines: list[str]) -> list[str]:
    return ["", title, *indented(lines)] if lines else []


def _node_text(workspace: Workspace, node: str) -> list[str]:
    explanation = workspace.explain(node)
    inputs = [(row.label, row.text) for row in explanation.inputs]
    causes = [line for cause in explanation.causes for line in _cause_lines(cause)]
    remedies = []
    for remedy in explanation.remedies:
        remedies += [remedy.message, f"    {shlex.join(remedy.flags)}"]
    origin = origin_rows(workspace.stepper.history, workspace.stepper.node(explanation.id))
    return [
        f"{explanation.op} {shorten(explanation.node, 200)}",
        f"{explanation.sentence} {explanation.later}".strip(),
        *_section("Fusion", [row.text for row in explanation.patterns]),
        *_section("Inputs", table(inputs, text_columns=2)),
        *_section("Root causes", causes),
        *_section("Remedies", remedies),
        *_section("Origin", table([(row.label, row.text) for row in origin], text_columns=2)),
    ]


def _cause_lines(cause: RootCause) -> list[str]:
    lines = [f"[{cause.code}] {cause.message}"]
    names = [shorten(link.text, 40) for link in cause.path]
    if len(names) > _LONGEST_TEXT_PATH:
        left_out = names[3:-2]
        names[3:-2] = [f"({len(left_out)} more)"]
    if len(names) > 1:
        lines.append(f"    {' -> '.join(names)}")
    return lines


def _model_text(workspace: Workspace) -> list[str]:
    forecast = workspace.explainer.forecast
    foldable = sum(map(forecast.is_foldable, forecast.nodes))
    headline = f"{foldable:,} of {plural(len(forecast.nodes), 'node')} can be folded now."
    blockers = forecast.blockers()
    if not blockers:
        return [headline]
    rows = [("Cause", "Subject", "Nodes")]
    for blocker in blockers[:_MOST_BLOCKERS]:
        rows.append((blocker.code, shorten(blocker.subject), f"{len(blocker.nodes):,}"))
    lines = table(rows, text_columns=2)
    if len(blockers) > _MOST_BLOCKERS:
        lines.append(f"and {len(blockers) - _MOST_BLOCKERS:,} more")
    return [headline, *_section("What holds the others back", lines)]
