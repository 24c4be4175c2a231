"""Turns protos of nodes into new nodes that read the values of a model."""

from __future__ import annotations

from collections.abc import Callable

from onnx import ModelProto

from foldlight_passes.formats.load import load
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.instance import Copier
from foldlight_passes.model.model import ProblemKind
from foldlight_passes.support.errors import FoldlightError


def read_snippet(proto: ModelProto, find: Callable[[str], Value]) -> dict[str, Value]:
    """Give the values that a graph defines, by name. They belong to no model until applied.

    `find` gives the value for each name that the graph reads and does not define.
    """
    snippet = load(proto)
    bindings: dict[Value, Value | None] = {
        value: find(value.name) for value in snippet.graph.inputs
    }
    for problem in snippet.problems:
        if problem.kind is not ProblemKind.MISSING_VALUE or problem.value is None:
            raise FoldlightError(problem.message)
        bindings[problem.value] = find(problem.value.name)
    copier = Copier(bindings)
    for node in copier.content(snippet.graph).nodes:
        _forget_templates(node)
    defined = [value for value in snippet.graph.values() if value not in bindings]
    return {value.name: copy for value in defined if (copy := copier[value])}


def _forget_templates(node: Node) -> None:
    """A copy refers to its original, and that is no node of the model."""
    node.template = None
    for body in node.bodies:
        for inner in body.nodes:
            _forget_templates(inner)
