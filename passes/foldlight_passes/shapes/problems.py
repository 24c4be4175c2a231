"""The nodes that have invalid inputs, as problems to show."""

from __future__ import annotations

from foldlight_passes.model.graph import Node, by_rank
from foldlight_passes.model.model import Problem
from foldlight_passes.shapes.analysis import Analysis
from foldlight_passes.shapes.standard import plain_error
from foldlight_passes.support.wording import shorten


def shape_problems(analysis: Analysis) -> list[Problem]:
    """Those that the analysis has met so far; `analysis.current_errors()` makes it meet all.

    Exporters often leave a fault in a branch that a condition on shapes rules out. That is none.
    """
    problems = []
    for node in sorted(analysis.errors, key=by_rank):
        if not node.alive or node.graph.function or is_ruled_out(node, analysis):
            continue
        error = shorten(plain_error(analysis.errors[node]), 200).rstrip(".")
        message = f"{node} has invalid inputs: {error}."
        if node.graph.owner:
            message += f" The model fails whenever this part of {node.graph.owner} runs."
        problems.append(Problem(message, node, fatal=False))
    return problems


def is_ruled_out(node: Node, analysis: Analysis) -> bool:
    """Whether it lies in a branch that no run takes."""
    for graph in node.graph.scopes():
        if graph.owner and graph.owner.kind == "If":
            truth = analysis[graph.owner.input(0)].ints
            if truth and bool(truth[0]) != (graph.slot == "then_branch"):
                return True
    return False
