"""How the nodes of some operators go to a later opset.

A conversion gives the edits, which may be none. It gives None to leave a node to onnx's converter.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from onnx import AttributeProto

from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import DOUBLE, FLOAT, FLOAT16, INT64, numpy_dtype
from foldlight_passes.rewrite.build import constant, ints, make, op, set_attribute
from foldlight_passes.rewrite.edits import Edit, Reconnect, Replace, SetAttribute
from foldlight_passes.rules.helpers.opsets import (
    NUMPY_BROADCASTING_SINCE,
    SOFTMAX_HAS_ONE_AXIS_SINCE,
)
from foldlight_passes.shapes.analysis import Analysis

_CONSTANT_TAKES_NUMBERS_SINCE = 12
_ALLOWZERO_SINCE = 14
_CAST_LIKE_SINCE = 15


class CannotFollow(Exception):
    """A node has no form in the new opset. The message says why."""


class Raising(NamedTuple):
    """A node on its way to a later opset. The model still has the old one."""

    node: Node
    target: int
    facts: Analysis

    def passes(self, opset: int) -> bool:
        """Whether a change that came with this opset lies on the way."""
        return self.node.opset < opset <= self.target


Conversion = Callable[[Raising], list[Edit] | None]
CONVERSIONS: dict[str, Conversion] = {}


def _converts(*operators: str) -> Callable[[Conversion], Conversion]:
    def register(conversion: Conversion) -> Conversion:
        CONVERSIONS.update(dict.fromkeys(operators, conversion))
        return conversion

    return register


# Attributes that became inputs


def _to_input(raising: Raising, name: str, position: int, dtype: int = INT64) -> list[Edit]:
    """Move an attribute to an input. In a function, a Constant takes it from the call."""
    node = raising.node
    attribute = node.attributes.get(name)
    if attribute is None:
        return []
    if attribute.ref_attr_name:
        value = _from_call(raising, attribute, dtype)
    elif dtype:
        with np.errstate(over="ignore"):  # a limit beyond float16 is no limit
            value = constant(np.array(node.attr(name)).astype(numpy_dtype(dtype)))
    else:
        value = _like_data(raising, constant(node.attr(name), FLOAT))
    return [SetAttribute(node, name, None), Reconnect(node, position, value)]


def _from_call(raising: Raising, attribute: AttributeProto, dtype: int) -> Value:
    if raising.target < _CONSTANT_TAKES_NUMBERS_SINCE:
        raise CannotFollow(
            f"its {attribute.name} comes from the call of its function, which needs opset "
            f"{_CONSTANT_TAKES_NUMBERS_SINCE}"
        )
    _require_given_by_calls(raising, attribute)
    forwarded = AttributeProto(
        name=f"value_{AttributeProto.AttributeType.Name(attribute.type).lower()}",
        type=attribute.type,
        ref_attr_name=attribute.ref_attr_name,
    )
    value = Node("Constant", (), [Value()], {forwarded.name: forwarded}).output
    return value if dtype in (INT64, FLOAT) else _like_data(raising, value)


def _require_given_by_calls(raising: Raising, attribute: AttributeProto) -> None:
    """An attribute that a call leaves out is absent, but a Constant cannot be."""
    model = raising.facts.model
    key = raising.node.graph.function
    name = attribute.ref_attr_name
    if key is None or any(each.name == name for each in model.functions[key].proto.attribute_proto):
        return
    for call in model.nodes():
        if call.function_key == key and name not in call.attributes:
            raise CannotFollow(
                f"{call} leaves its {attribute.name} out; inline the functions first"
            )


def _like_data(raising: Raising, value: Value) -> Value:
    if raising.target < _CAST_LIKE_SINCE:
        raise CannotFollow(f"the type of {raising.node.operand()} is not known")
    return op.CastLike(value, raising.node.operand())


def _data_type(raising: Raising) -> int:
    return raising.facts[raising.node.operand()].dtype


@_converts("Squeeze", "Unsqueeze", *schemas.REDUCTIONS)
def _axes(raising: Raising) -> list[Edit]:
    node = raising.node
    since = 18 if node.op in schemas.REDUCTIONS - {"ReduceSum"} else 13
    if not raising.passes(since):
        return []
    if not node.forwards_attributes and node.attr("axes") == ():
        return [SetAttribute(node, "axes", None)]  # an empty list meant all axes
    return _to_input(raising, "axes", 1)


@_converts("Split")
def _split(raising: Raising) -> list[Edit] | None:
    node = raising.node
    if node.opset < 2:
        return None
    edits = _to_input(raising, "split", 1) if raising.passes(13) else []
    if raising.passes(18) and not edits and node.input(1) is None:
        edits.append(set_attribute(node, "num_outputs", len(node.outputs)))
    return edits


@_converts("Slice")
def _slice(raising: Raising) -> list[Edit]:
    if not raising.passes(10):
        return []
    names = ("starts", "ends", "axes")
    return [edit for slot, name in enumerate(names, 1) for edit in _to_input(raising, name, slot)]


@_converts("Clip")
def _clip(raising: Raising) -> list[Edit] | None:
    """onnx's converter makes the limits float32, whatever the data is."""
    if not raising.passes(11):
        return []
    dtype = _data_type(raising)
    edits = _to_input(raising, "min", 1, dtype) + _to_input(raising, "max", 2, dtype)
    node = raising.node
    for slot, name in enumerate(("min", "max"), 1):
        # A limit that is left out was that of float32, and now is that of the data's type.
        if name not in node.attributes and dtype in (FLOAT16, DOUBLE) and node.attr(name):
            limit = node.attr(name) * (np.inf if dtype == FLOAT16 else 1)
            edits.append(Reconnect(node, slot, constant(limit, dtype)))
    return edits + _without(node, "consumed_inputs")


@_converts("Pad")
def _pad(raising: Raising) -> list[Edit] | None:
    """onnx's converter makes the filling float32, whatever the data is."""
    if raising.node.opset < 2:
        return None
    if not raising.passes(11):
        return []
    return _to_input(raising, "pads", 1) + _to_input(raising, "value", 2, _data_type(raising))


def _without(node: Node, *names: str) -> list[Edit]:
    return [SetAttribute(node, name, None) for name in names if name in node.attributes]


# Operators whose meaning changed


@_converts("Softmax", "LogSoftmax", "Hardmax")
def _softmax(raising: Raising) -> list[Edit]:
    """They spanned all axes from `axis` on, and now span one. For the last, that is the same."""
    node = raising.node
    if not raising.passes(SOFTMAX_HAS_ONE_AXIS_SINCE):
        return []
    data = node.operand()
    rank = raising.facts[data].rank
    if not node.forwards_attributes:
        axis = node.attr("axis")
        if axis == -1 or axis + 1 == rank:
            return []
    rows = make("Flatten", data, like=node).output  # its axis has the same default
    allowzero = 1 if raising.target >= _ALLOWZERO_SINCE else None
    result = op.Reshape(make(node.op, rows, axis=-1).output, op.Shape(data), allowzero=allowzero)
    return [Replace(node.output, result)]


@_converts("Resize", "Upsample")
def _resize(raising: Raising) -> list[Edit]:
    """The old forms counted from a corner, and rounded down. onnx's converter misses the second."""
    node = raising.node
    if node.opset >= 11 or raising.target < (11 if node.op == "Resize" else 9):
        return []
    if node.op == "Upsample" and raising.target == 9:
        return _to_input(raising, "scales", 1, FLOAT)
    if node.forwards_attributes or node.opset < 7:
        raise CannotFollow("its scales or its mode are not known")
    scales = node.input(1) or constant(node.attr("scales"), FLOAT)
    mode = node.attr("mode")
    if raising.target == 10:
        return [Replace(node.output, op.Resize(node.operand(), scales, mode=mode))]
    # Before opset 13, the region of interest cannot be left out.
    region = constant(np.zeros(0), FLOAT) if raising.target < 13 else None
    resized = op.Resize(
        node.operand(),
        region,
        scales,
        mode=mode,
        coordinate_transformation_mode="asymmetric",
        nearest_mode=_old_rounding(node, scales) if mode == "nearest" else None,
    )
    return [Replace(node.output, resized)]


def _old_rounding(node: Node, scales: Value) -> str:
    """onnxruntime rounds down on an axis that grows, and up on one that shrinks."""
    if node.op == "Upsample":
        return "floor"
    if scales.tensor is None:
        raise CannotFollow("how it rounds depends on its scales, which are no constant")
    factors = scales.tensor.array()
    if (factors < 1).any() and (factors > 1).any():
        raise CannotFollow("it rounds down on one axis and up on another")
    return "ceil" if (factors < 1).any() else "floor"


@_converts("GroupNormalization")
def _group_normalization(raising: Raising) -> list[Edit]:
    """Its scale and bias were for each group, and now are for each channel.

    onnx's converter leaves them as they are.
    """
    node = raising.node
    if not raising.passes(21):
        return []
    channels = op.Shape(node.operand(), start=1, end=2)
    edits: list[Edit] = []
    for slot in (1, 2):
        by_group = node.operand(slot)
        shape = op.Concat(ints([1]), op.Div(channels, op.Shape(by_group)), axis=0)
        repeated = op.Expand(op.Reshape(by_group, ints([-1, 1])), shape)
        edits.append(Reconnect(node, slot, op.Reshape(repeated, ints([-1]))))
    return edits


@_converts(*schemas.names("Add Sub Mul Div Pow And Or Xor Equal Greater Less PRelu"))
def _broadcast(raising: Raising) -> list[Edit]:
    """The second input was aligned with `axis`, and now is with the last axis.

    onnx's converter needs fixed shapes for this, and leaves the slopes of a PRelu as they are.
    """
    node = raising.node
    if not raising.passes(NUMPY_BROADCASTING_SINCE):
        return []
    edits = _without(node, "broadcast", "axis", "consumed_inputs")
    is_prelu = node.op == "PRelu"
    axis = 1 if is_prelu else node.attr("axis")
    if axis is None or not (is_prelu or node.attr("broadcast")):
        return edits
    rank = raising.facts[node.operand()].rank
    own_rank = raising.facts[node.operand(1)].rank
    if rank is None or own_rank is None:
        raise CannotFollow("the ranks of its inputs are not known")
    missing = rank - own_rank - axis % rank
    if missing <= 0 or own_rank == 0:
        return edits
    shape = ints([0] * own_rank + [1] * missing)
    return [*edits, Reconnect(node, 1, op.Reshape(node.operand(1), shape))]
