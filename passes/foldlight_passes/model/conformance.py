"""Whether a node is what its operator's schema asks for."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from functools import cache, lru_cache

import onnx
from onnx import AttributeProto
from onnx.defs import OpSchema

from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node
from foldlight_passes.model.tensor import dtype_name
from foldlight_passes.support.wording import plural, quote

_Option = OpSchema.FormalParameterOption
_SIMILAR_ENOUGH = 0.75


@cache
def _form_fault(
    domain: str,
    op: str,
    opset: int,
    inputs: tuple[bool, ...],
    outputs: tuple[bool, ...],
    attributes: tuple[tuple[str, int], ...],
) -> str:
    schema = schemas.schema(domain, op, opset)
    if schema is None:
        return ""
    for noun, given, formals, least, most in (
        ("input", inputs, schema.inputs, schema.min_input, schema.max_input),
        ("output", outputs, schema.outputs, schema.min_output, schema.max_output),
    ):
        if not least <= len(given) <= most:
            return (
                f"has {plural(len(given), noun)}, and takes "
                f"{f'at least {least}' if len(given) < least else f'at most {most}'}"
            )
        for present, formal in zip(given, formals, strict=False):
            if not present and formal.option == _Option.Single:
                return f"lacks its {noun} {formal.name}"
    kinds = dict(attributes)
    for name, formal_attribute in schema.attributes.items():
        if formal_attribute.required and name not in kinds:
            return f"lacks its attribute {name}"
        if (
            kinds.get(name)
            and AttributeProto.AttributeType.Name(kinds[name])
            != str(formal_attribute.type).rpartition(".")[2]
        ):
            return f"has an attribute {name} of the wrong type"
    return ""


def form_fault(node: Node) -> str:
    """Words to follow the node's name, if it lacks a part or has too many."""
    inputs, outputs = (
        tuple([value is not None for value in side]) for side in (node.inputs, node.outputs)
    )
    attributes = tuple([(name, attribute.type) for name, attribute in node.attributes.items()])
    return _form_fault(node.domain, node.op, node.opset, inputs, outputs, attributes)


def is_misnamed(node: Node) -> bool:
    """Whether it claims to be standard and is not. onnxruntime has two such itself."""
    known_opset = schemas.schema("", "Abs", node.opset) is not None
    return (
        not node.domain
        and known_opset
        and node.schema is None
        and not node.op.endswith("LayerNormalization")
    )


def unknown_operator(node: Node) -> str:
    """Say what is wrong with a node for which `is_misnamed` holds, and what may have been meant."""
    where = f"{quote(node.op)} in the node {quote(node.label)}"
    if since := schemas.first_opset(node.op):
        return (
            f"The operator {where} needs opset {since} or later, "
            f"but the model uses opset {node.opset}."
        )
    if similar := _similar_operator(node.op):
        return f"Unknown operator {where}. Did you mean {quote(similar)}?"
    return f"Unknown operator {where}. It is not part of the ONNX standard."


@lru_cache(maxsize=256)
def _similar_operator(op: str) -> str | None:
    """Return the standard operator that is spelled most like this, whatever its capitals."""
    standard = [schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain]
    by_lower_case = {name.lower(): name for name in standard}
    matches = difflib.get_close_matches(op.lower(), by_lower_case, n=1, cutoff=_SIMILAR_ENOUGH)
    return by_lower_case[matches[0]] if matches else None


@cache
def _type_fault(domain: str, op: str, opset: int, dtypes: tuple[int, ...]) -> str:
    schema = schemas.schema(domain, op, opset)
    formals = schema.inputs if schema else []
    bound: dict[str, int] = {}
    for index, dtype in enumerate(dtypes if formals else ()):
        formal = formals[min(index, len(formals) - 1)]
        if dtype and (formal.is_homogeneous or formal.option != _Option.Variadic):
            first = bound.setdefault(formal.type_str, dtype)
            if first != dtype:
                return (
                    f"it gets {dtype_name(first)} and {dtype_name(dtype)} where it needs one type"
                )
    return ""


def type_fault(node: Node, dtypes: Sequence[int]) -> str:
    return _type_fault(node.domain, node.op, node.opset, tuple(dtypes))


def schema_fault(node: Node, types: Sequence[str]) -> str:
    """Words to follow the name of a node that a rewrite makes, if its opset does not allow it.

    `types` are those of its inputs as schemas write them, and empty where they are not known.
    """
    if is_misnamed(node):
        return f"is not an operator of opset {node.opset}"
    if fault := form_fault(node):
        return fault
    return _use_fault(node.domain, node.op, node.opset, tuple(node.attributes), tuple(types))


@lru_cache(maxsize=4096)
def _use_fault(
    domain: str, op: str, opset: int, attributes: tuple[str, ...], types: tuple[str, ...]
) -> str:
    schema = schemas.schema(domain, op, opset)
    if schema is None:
        return ""
    for name in attributes:
        if name not in schema.attributes:
            return f"has no attribute {name} in opset {opset}"
    formals = schema.inputs
    for index, name in enumerate(types):
        formal = formals[min(index, len(formals) - 1)]
        if name and name not in {allowed.replace(" ", "") for allowed in formal.types}:
            return f"does not take {name} in opset {opset}"
    return ""
