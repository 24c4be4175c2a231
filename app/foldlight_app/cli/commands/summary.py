"""`foldlight summary`: prints what a model costs, by module, by operator and by node."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from foldlight_app.cli.opening import opened, pass_names
from foldlight_app.cli.running import input_spec
from foldlight_app.cli.terminal import say, say_json, table
from foldlight_passes.data.costs import COUNTED, Cost, Metric, format_share, sizes_text
from foldlight_passes.data.results import RunOptions
from foldlight_passes.data.summary import Part, Summary, heaviness
from foldlight_passes.support.wording import capitalized, plural, shorten

_TIMED_RUNS = 10
_MOST_MODULES = 40
_MOST_OPERATORS = 12
_MOST_NODES = 5
_LONGEST_NAME = 40
_JSON_FIELDS = {
    Metric.PARAMETERS: "parameters",
    Metric.BYTES: "bytes",
    Metric.MACS: "macs",
    Metric.ACTIVATIONS: "activation_bytes",
    Metric.TIME: "seconds",
}
_WITH_SHARES = (Metric.MACS, Metric.TIME)


def main(arguments: Namespace) -> int:
    inputs = input_spec(arguments)
    options = RunOptions(device=arguments.device, repeats=_TIMED_RUNS, profile=arguments.profile)
    with opened(arguments) as workspace:
        if passes := pass_names(arguments):
            workspace.optimize(passes)
        summary = workspace.summary(inputs, options)
    metrics = [*COUNTED, Metric.TIME] if arguments.profile else COUNTED
    if arguments.json:
        say_json(_as_json(summary, metrics))
    else:
        say(*_as_text(summary, metrics))
    return 0


def _as_json(summary: Summary, metrics: Sequence[Metric]) -> dict[str, Any]:
    def figures(cost: Cost) -> dict[str, Any]:
        unknown = [_JSON_FIELDS[metric] for metric in metrics if metric in cost.unknown]
        amounts = {_JSON_FIELDS[metric]: cost.amount(metric) for metric in metrics}
        return {**amounts, "unknown": unknown}

    return {
        **figures(summary.total),
        "lengths": summary.lengths,
        "controls": summary.controls,
        "remarks": summary.remarks,
        "modules": [
            {"path": row.path, "nodes": row.nodes, "repeats": row.repeats, **figures(row.cost)}
            for row in summary.modules
        ],
        "operators": [
            {"op": row.op, "nodes": row.nodes, **figures(row.cost)} for row in summary.operators
        ],
        "nodes": [{"node": row.name, "op": row.op, **figures(row.cost)} for row in summary.nodes],
    }


def _as_text(summary: Summary, metrics: Sequence[Metric]) -> list[str]:
    total = summary.total

    def heading(subject: str, count: str) -> list[str]:
        cells = [subject, count]
        for metric in metrics:
            cells += [metric.value, ""] if metric in _WITH_SHARES else [metric.value]
        return cells

    def row(name: str, count: str, cost: Cost) -> list[str]:
        cells = [shorten(name, _LONGEST_NAME), count]
        for metric in metrics:
            cells.append(cost.text(metric) if cost.has(metric) else "-")
            if metric in _WITH_SHARES:
                share = cost.share(metric, total)
                cells.append(format_share(share) if share else "")
        return cells

    rows = [heading("Module", "Nodes"), row("whole model", f"{len(summary.nodes):,}", total)]
    for part in _shallow(summary.overview):
        rows.append(row("  " * (part.depth + 1) + part.title, f"{part.nodes:,}", part.cost))
    gap = [""] * len(rows[0])

    rows += [gap, heading("Operator", "Nodes")]
    for operator in summary.operators[:_MOST_OPERATORS]:
        rows.append(row(operator.op, f"{operator.nodes:,}", operator.cost))
    if rest := summary.operators[_MOST_OPERATORS:]:
        rows.append([f"and {len(rest)} more", f"{sum(each.nodes for each in rest):,}", *gap[2:]])

    rows += [gap, heading("Costliest nodes", "")]
    for node in sorted(summary.nodes, key=lambda row: heaviness(row.cost), reverse=True)[
        :_MOST_NODES
    ]:
        rows.append(row(f"{node.op} {node.name}", "", node.cost))
    return [*_headline(summary), "", *table(rows)]


def _headline(summary: Summary) -> list[str]:
    parameters = _in_words(summary.total, Metric.PARAMETERS, "parameter")
    macs = _in_words(summary.total, Metric.MACS, "multiply-accumulate")
    lines = [f"{capitalized(parameters)} and {macs}."]
    if sizes := sizes_text(summary.lengths, summary.controls):
        lines.append(f"Counted at {sizes}. Choose others with --dim and --input.")
    return [*lines, *summary.remarks]


def _in_words(cost: Cost, metric: Metric, noun: str) -> str:
    count = int(cost.amount(metric))
    if metric not in cost.unknown:
        return plural(count, noun)
    return f"at least {plural(count, noun)}" if count else f"an unknown number of {noun}s"


def _shallow(parts: Sequence[Part]) -> Sequence[Part]:
    """Leave out the deepest levels, until the rest can be read."""
    deepest = max((part.depth for part in parts), default=0)
    while len(parts) > _MOST_MODULES and deepest > 0:
        parts = [part for part in parts if part.depth < deepest]
        deepest -= 1
    return parts
