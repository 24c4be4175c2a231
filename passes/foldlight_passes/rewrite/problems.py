"""Keeps `Model.problems` true after a change: mended problems go, and new ones are added.

An edit cannot make a cycle, a missing value or two values of one name, since the transaction
refuses it. So only the problems of single nodes and of the opset can be new.
"""

from __future__ import annotations

from collections.abc import Collection

from foldlight_passes.model.graph import Node
from foldlight_passes.model.model import Model, Problem, ProblemKind
from foldlight_passes.model.problems import missing_value, node_problem, opset_problem
from foldlight_passes.rewrite.ordering import depends_on_itself


def problems_after(model: Model, changed: Collection[Node]) -> list[Problem]:
    """List the model's problems as it is now. Only the `changed` nodes may have new ones."""
    problems = []
    for old in model.problems:
        if problem := _as_it_is_now(old, model):
            problems.append(problem)
    reported = {problem.node for problem in problems if problem.kind is ProblemKind.NODE}
    for node in changed:
        if node.alive and node not in reported:
            reported.add(node)
            if problem := node_problem(node, model):
                problems.append(problem)
    if problem := opset_problem(model):
        problems.append(problem)
    return problems


def _as_it_is_now(problem: Problem, model: Model) -> Problem | None:
    node = problem.node
    value = problem.value
    match problem.kind:
        case ProblemKind.NODE:
            return node_problem(node, model) if node and node.alive else None
        case ProblemKind.CYCLE:
            return problem if node and node.alive and depends_on_itself(node) else None
        case ProblemKind.MISSING_VALUE:
            return missing_value(value, value.users()[0]) if value and value.uses else None
        case ProblemKind.SHARED_NAME:
            assert value is not None
            names = [other.name for other in value.graph.values()]
            is_still_shared = value.graph.exit.alive and names.count(problem.name) > 1
            return problem if is_still_shared else None
        case ProblemKind.OPSET:
            return None  # the caller asks again
        case ProblemKind.DATA:
            return problem
