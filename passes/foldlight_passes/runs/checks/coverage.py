"""Which branches a comparison never ran: its verdict says nothing about those."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from foldlight_passes.model.graph import Graph, Value
from foldlight_passes.runs.compare import as_array
from foldlight_passes.support.wording import plural


def untried_branches(graph: Graph, observe: Callable[[Sequence[Value]], list[list[Any]]]) -> str:
    """Give a sentence on the branches that never ran, if there are any.

    `observe` gives, for each set of inputs, what the values held: nothing if not reached.
    """
    ifs = [
        node
        for inner in graph.graphs()
        for node in inner.ordered()
        if node.kind == "If" and not node.operand().tensor
    ]
    if not ifs:
        return ""
    runs = observe([node.operand() for node in ifs])
    missed = []
    for index, node in enumerate(ifs):
        seen = {bool(truth) for run in runs for truth in as_array(run[index]).ravel()}
        # An If that was never reached lies in a branch that is listed already.
        if seen == {True}:
            missed.append(f"the else branch of {node}")
        elif seen == {False}:
            missed.append(f"the then branch of {node}")
    if not missed:
        return ""
    branches = missed[0]
    if len(missed) > 1:
        branches += f", nor {plural(len(missed) - 1, 'other branch', 'other branches')}"
    return f"These inputs never ran {branches}: that part is not checked."
