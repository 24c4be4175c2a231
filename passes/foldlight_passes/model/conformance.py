"""Checks a node against the schema of its operator.

Each check returns words for the first fault that it finds, or "" if there is none. The answer
depends only on the node's operator and form, which many nodes share, so it is cached by those.
"""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from functools import cache, lru_cache

from onnx.defs import OpSchema

from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node
from foldlight_passes.model.tensor import dtype_name
from foldlight_passes.support.wording import plural, quote

_Option = OpSchema.FormalParameterOption
_Formals = Sequence[OpSchema.FormalParameter]
_Presence = tuple[bool, ...]  # for each input or output, whether it is given

_SIMILAR_ENOUGH = 0.75
_SHORTEST_STEM = 4


def has_unknown_operator(node: Node) -> bool:
    """Whether a node is in the standard domain, but its opset has no such operator."""
    if node.domain or node.schema is not None:
        return False
    if node.op.endswith("LayerNormalization"):
        return False  # onnxruntime puts two operators of its own into the standard domain
    # Every opset has Abs. Without it the opset itself is unknown, and nothing can be said.
    return schemas.schema("", "Abs", node.opset) is not None


def unknown_operator(node: Node) -> str:
    """Say that a node has an unknown operator, and what may have been meant."""
    where = f"{quote(node.op)} in the node {quote(node.label)}"
    if since := schemas.first_opset(node.op):
        return (
            f"The operator {where} needs opset {since} or later, "
            f"but the model uses opset {node.opset}."
        )
    if similar := similar_operator(node.op):
        return f"Unknown operator {where}. Did you mean {quote(similar)}?"
    return f"Unknown operator {where}. It is not part of the ONNX standard."


@lru_cache(maxsize=256)
def similar_operator(op: str) -> str | None:
    """Return the standard operator that is spelled most like this, whatever its capitals."""
    by_lower_case = {name.lower(): name for name in schemas.standard_operators()}
    matches = difflib.get_close_matches(op.lower(), by_lower_case, n=1, cutoff=_SIMILAR_ENOUGH)
    if not matches and len(op) >= _SHORTEST_STEM:  # such as BatchNorm, or Convolution
        stem = op.lower().replace("_", "")
        matches = [name for name in by_lower_case if name.startswith(stem)]
        matches += [
            name for name in by_lower_case if len(name) >= _SHORTEST_STEM and stem.startswith(name)
        ]
    return by_lower_case[matches[0]] if matches else None


def form_fault(node: Node) -> str:
    """Check that a node has the inputs, outputs and attributes that its operator requires.

    The words follow the node's name.
    """
    inputs = tuple([value is not None for value in node.inputs])
    outputs = tuple([value is not None for value in node.outputs])
    attributes = tuple([(name, attribute.type) for name, attribute in node.attributes.items()])
    return _form_fault(node.domain, node.op, node.opset, inputs, outputs, attributes)


@cache
def _form_fault(
    domain: str,
    op: str,
    opset: int,
    inputs: _Presence,
    outputs: _Presence,
    attribute_types: tuple[tuple[str, int], ...],
) -> str:
    schema = schemas.schema(domain, op, opset)
    if schema is None:
        return ""
    if fault := _side_fault("input", inputs, schema.inputs, schema.min_input, schema.max_input):
        return fault
    if fault := _side_fault(
        "output", outputs, schema.outputs, schema.min_output, schema.max_output
    ):
        return fault
    return _attribute_fault(dict(attribute_types), schema)


def _side_fault(noun: str, given: _Presence, formals: _Formals, least: int, most: int) -> str:
    """Check either the inputs or the outputs. `noun` says which."""
    if len(given) < least:
        return f"has {plural(len(given), noun)}, but needs at least {least}"
    if len(given) > most:
        return f"has {plural(len(given), noun)}, but can have at most {most}"
    for is_given, formal in zip(given, formals, strict=False):
        if not is_given and formal.option == _Option.Single:
            return f"lacks its {noun} {formal.name}"
    return ""


def _attribute_fault(given_types: dict[str, int], schema: OpSchema) -> str:
    for name, formal in schema.attributes.items():
        if formal.required and name not in given_types:
            return f"lacks its attribute {name}"
        given_type = given_types.get(name)  # the oldest files leave it at 0
        if given_type and given_type != int(formal.type):  # type: ignore[call-overload]
            return f"has an attribute {name} of the wrong type"
    return ""


def type_fault(node: Node, dtypes: Sequence[int]) -> str:
    """Check that the inputs which must have one element type do. A 0 in `dtypes` is unknown.

    The words are a clause that starts with "it".
    """
    return _type_fault(node.domain, node.op, node.opset, tuple(dtypes))


@cache
def _type_fault(domain: str, op: str, opset: int, dtypes: tuple[int, ...]) -> str:
    schema = schemas.schema(domain, op, opset)
    if schema is None or not schema.inputs:
        return ""
    bound: dict[str, int] = {}  # the first type that was seen for each type variable, such as T
    for index, dtype in enumerate(dtypes):
        formal = _formal_input(schema, index)
        may_differ = formal.option == _Option.Variadic and not formal.is_homogeneous
        if not dtype or may_differ:
            continue
        first = bound.setdefault(formal.type_str, dtype)
        if first != dtype:
            return (
                f"it gets {dtype_name(first)} and {dtype_name(dtype)}, "
                "but these inputs must have the same type"
            )
    return ""


def schema_fault(node: Node, types: Sequence[str]) -> str:
    """Check that a new node is allowed in its opset. This is stricter than `form_fault`.

    `types` are those of its inputs as schemas write them, and "" where they are not known. The
    words follow the node's name.
    """
    if has_unknown_operator(node):
        return f"is not an operator of opset {node.opset}"
    if fault := form_fault(node):
        return fault
    return _use_fault(node.domain, node.op, node.opset, tuple(node.attributes), tuple(types))


@lru_cache(maxsize=4096)
def _use_fault(
    domain: str, op: str, opset: int, attributes: tuple[str, ...], types: tuple[str, ...]
) -> str:
    """Check that the operator has these attributes, and takes these types."""
    schema = schemas.schema(domain, op, opset)
    if schema is None:
        return ""
    for name in attributes:
        if name not in schema.attributes:
            return f"has no attribute {name} in opset {opset}"
    for index, type_name in enumerate(types):
        allowed = {name.replace(" ", "") for name in _formal_input(schema, index).types}
        if type_name and type_name not in allowed:
            return f"does not take {type_name} in opset {opset}"
    return ""


def _formal_input(schema: OpSchema, index: int) -> OpSchema.FormalParameter:
    """Return the description of an input. The last one also describes all that follow it."""
    formals = schema.inputs
    return formals[min(index, len(formals) - 1)]
