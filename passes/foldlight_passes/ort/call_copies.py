"""Gives each call a copy of its function, so that a profile can tell the calls apart.

onnxruntime inlines functions, and names the nodes after those of the function alone.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping

import onnx

_CALLER = re.compile(r"_in_call_(\d+)")


def calls_behind(name: str) -> tuple[int, ...]:
    """List the ids of the calls that lead to the node of this name, outermost first."""
    return tuple(map(int, reversed(_CALLER.findall(name))))


def copy_functions_for_calls(model: onnx.ModelProto, calls: Mapping[str, int]) -> None:
    """Replace the functions. `calls` has the id of each node that calls one, by its name."""
    originals = {(each.domain, each.name, each.overload): each for each in model.functions}
    copies: list[onnx.FunctionProto] = []
    waiting = [(node, "") for node in _walk(model.graph.node)]
    while waiting:
        node, callers = waiting.pop()
        name = node.name
        if name:
            node.name += callers
        if name not in calls:
            continue
        copy = onnx.FunctionProto()
        copy.CopyFrom(originals[node.domain, node.op_type, node.overload])
        copy.name = f"foldlight_call_{len(copies)}"
        node.op_type = copy.name
        copies.append(copy)
        callers = f"_in_call_{calls[name]}{callers}"
        waiting += [(inner, callers) for inner in _walk(copy.node)]
    del model.functions[:]
    model.functions.extend(copies)


def _walk(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield node
        for attribute in node.attribute:
            for body in (attribute.g, *attribute.graphs):
                yield from _walk(body.node)
