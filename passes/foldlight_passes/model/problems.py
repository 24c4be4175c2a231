"""Finds and words the problems that both loading and editing must report."""

from __future__ import annotations

import onnx

from foldlight_passes.model.conformance import form_fault, has_unknown_operator, unknown_operator
from foldlight_passes.model.graph import EXIT, Node, Value
from foldlight_passes.model.model import Model, Problem, ProblemKind

_NEWEST_OPSET = onnx.defs.onnx_opset_version()


def node_problem(node: Node, model: Model) -> Problem | None:
    """Check a node against its operator, without looking at types."""
    if fault := form_fault(node):
        return Problem(f"{node} {fault}.", node, kind=ProblemKind.NODE)
    if has_unknown_operator(node) and not model.callee(node):
        return Problem(unknown_operator(node), node, fatal=False, kind=ProblemKind.NODE)
    return None


def has_unknown_opset(model: Model) -> bool:
    """Whether the standard operators are of a version that the installed onnx does not know."""
    return model.graph.opsets.get("", 0) > _NEWEST_OPSET


def opset_problem(model: Model) -> Problem | None:
    if not has_unknown_opset(model):
        return None
    message = (
        f"Opset {model.graph.opsets['']} is newer than the installed onnx, which knows opsets up "
        f"to {_NEWEST_OPSET}. The model's operators are left as they are."
    )
    return Problem(message, fatal=False, kind=ProblemKind.OPSET)


def missing_value(value: Value, reader: Node | None) -> Problem:
    """Report a value that nothing produces. With no reader, a graph returns it."""
    if reader is not None and reader.kind == EXIT:
        reader = None
    who = f"{reader} reads" if reader else "The graph returns"
    message = f"{who} {value}, but nothing produces a value of that name."
    return Problem(message, reader, kind=ProblemKind.MISSING_VALUE, value=value)


def shared_name(first: Value) -> Problem:
    """Report that a later value of the same graph has the name of this one."""
    message = f"Two values are named {first}."
    return Problem(
        message, first.producer, kind=ProblemKind.SHARED_NAME, value=first, name=first.name
    )


def cycle(node: Node) -> Problem:
    message = f"{node} is part of a cycle: it depends on its own result."
    return Problem(message, node, kind=ProblemKind.CYCLE)
