"""foldlight explain"""

from __future__ import annotations

import shlex
from argparse import Namespace
from typing import Any

from foldlight_app.cli.commands.common import opened, pass_names, say, say_json, table
from foldlight_passes import Workspace
from foldlight_passes.data.reports import Explanation
from foldlight_passes.explain.origins import origin_rows
from foldlight_passes.support.wording import plural, shorten

_LONGEST_PATH = 64  # for a whole model, where full paths would grow with the square of its depth
_BLOCKERS_SHOWN = 25


def _json(explanation: Explanation) -> dict[str, Any]:
    causes = [
        {
            "code": c.code,
            "subject": c.subject,
            "message": c.message,
            "path": [n.text for n in c.path],
        }
        for c in explanation.causes
    ]
    remedies = [
        {"message": r.message, "flags": r.flags, "folds": r.folds} for r in explanation.remedies
    ]
    return {
        "node": explanation.node, "op": explanation.op, "outputs": explanation.outputs,
        "verdict": explanation.verdict, "message": explanation.sentence, "later": explanation.later,
        "causes": causes, "remedies": remedies,
    }  # fmt: skip


def _section(title: str, lines: list[str]) -> list[str]:
    return ["", title, *(f"  {line}" for line in lines)] if lines else []


def _node_text(workspace: Workspace, explanation: Explanation) -> list[str]:
    causes = []
    for cause in explanation.causes:
        names = [shorten(link.text, 40) for link in cause.path]
        chain = names if len(names) <= 6 else [*names[:3], f"({len(names) - 5} more)", *names[-2:]]
        causes += [
            f"[{cause.code}] {cause.message}",
            *[f"    {' -> '.join(chain)}"] * (len(chain) > 1),
        ]
    remedies = [
        line for r in explanation.remedies for line in (r.message, f"    {shlex.join(r.flags)}")
    ]
    origin = origin_rows(workspace.stepper.history, workspace.stepper.node(explanation.id))
    return [
        f"{explanation.op} {shorten(explanation.node, 200)}",
        " ".join(filter(None, [explanation.sentence, explanation.later])),
        *_section("Inputs", table([row[:2] for row in explanation.inputs], left=2)),
        *_section("Root causes", causes),
        *_section("Remedies", remedies),
        *_section("Origin", table([row[:2] for row in origin], left=2)),
    ]


def _model_text(workspace: Workspace) -> list[str]:
    forecast, blockers = workspace.explainer.forecast, workspace.explainer.blockers()
    rows = [(b.code, shorten(b.subject), f"{len(b.nodes):,}") for b in blockers[:_BLOCKERS_SHOWN]]
    lines = table([("Cause", "Subject", "Nodes"), *rows], left=2) if rows else []
    lines += [f"and {len(blockers) - len(rows):,} more"] * (len(blockers) > len(rows))
    foldable = sum(map(forecast.is_foldable, forecast.nodes))
    headline = f"{foldable:,} of {plural(len(forecast.nodes), 'node')} can be folded now."
    return [headline, *_section("What holds the others back", lines)]


def main(arguments: Namespace) -> int:
    with opened(arguments) as workspace:
        if passes := pass_names(arguments):
            workspace.optimize(passes)
        result: Any
        if arguments.node is not None:
            explanation = workspace.explain(arguments.node)
            result = _json(explanation) if arguments.json else _node_text(workspace, explanation)
        elif arguments.json:
            forecast = workspace.explainer.forecast
            blockers = [
                {"code": b.code, "subject": b.subject, "nodes": len(b.nodes)}
                for b in workspace.explainer.blockers()
            ]
            nodes = [_json(forecast.explain(node, _LONGEST_PATH)) for node in forecast.nodes]
            result = {"nodes": nodes, "blockers": blockers}
        else:
            result = _model_text(workspace)
    if arguments.json:
        say_json(result)
    else:
        say(*result)
    return 0
