"""Parts of the sentences that say what a rewrite did.

They name nodes, since the picture shows those and not the names of the values between them.
"""

from __future__ import annotations

from collections.abc import Sequence

from foldlight_passes.model.graph import Node, Value
from foldlight_passes.support.wording import listing

_MOST_NODES_LISTED = 12


def source_of(value: Value) -> str:
    """Name a value by the node that makes it, or else by its own name."""
    if value.producer:
        return f"the result of {value.producer}"
    return f"the constant {value}" if value.tensor else str(value)


def nodes_up_to(nodes: Sequence[Node]) -> str:
    """List nodes by their operators. Only the last has its name, which tells the place."""
    *others, last = nodes
    words = [node.op for node in others]
    if len(words) >= _MOST_NODES_LISTED:
        words = [f"{len(words):,} nodes"]
    return listing([*words, str(last)], _MOST_NODES_LISTED)


def built_for(result: Value) -> str:
    """Say what stands in the place of a node: new operators, or a value that was there before."""
    operators = []
    waiting = [result]
    seen = set()
    while waiting:
        value = waiting.pop()
        node = value.producer
        if node and not value.id and node not in seen:
            seen.add(node)
            operators.append(node.op)
            waiting += node.operands
    if not operators:
        return source_of(result) if result.id else "a constant"
    if len(operators) == 1:
        return f"one {operators[0]}"
    return listing(reversed(operators))
