"""Rearranges constants ahead of time, also those that lie behind a DequantizeLinear."""

from __future__ import annotations

from foldlight_passes.data.causes import Cause
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import Array
from foldlight_passes.rewrite.build import constant, rebuilt
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import NO_MATCH, Outcome, Refusal, producer, replace, rule
from foldlight_passes.rules.helpers.transposing import Permutation, perm_of
from foldlight_passes.rules.helpers.unknowns import unknown_shape
from foldlight_passes.shapes import dims
from foldlight_passes.shapes.arguments import axis_in

_LARGEST_COPIED_CONSTANT = 4096  # bytes


@rule("Transpose", schemas.RESHAPING)
def rearrange_quantized_weight(node: Node, facts: Facts) -> Outcome:
    """Transpose(DequantizeLinear(w)) is DequantizeLinear(Transpose(w)), and so is a reshape.

    The constant w is rearranged ahead of time, and stays quantized. The axis of its scales is
    renumbered.
    """
    dequantizer = quantized_weight(node.operand())
    if dequantizer is None:
        return NO_MATCH
    if not may_be_rearranged(dequantizer.output):
        reason = f"other nodes need {dequantizer.operand()} too, so it would be stored twice"
        return Refusal(Cause.USED_ELSEWHERE, reason, [dequantizer])
    for reader in node.output.users():
        if reader.op == "QuantizeLinear":
            reason = f"onnxruntime could then no longer compute {reader} while it loads the model"
            return Refusal(Cause.QUANTIZATION, reason, [reader])

    perm = perm_of(node, facts) if node.op == "Transpose" else None
    shape = facts[node.output].static_shape
    if perm is not None:
        new: Value | Refusal = transposed_constant(dequantizer.output, perm)
    elif shape is not None and node.op != "Transpose":
        new = _reshaped_weight(dequantizer, shape)
    else:
        reason = f"the shape of {node.output} is not fixed"
        return unknown_shape(facts, node.output) or Refusal(Cause.SYMBOLIC_DIM, reason)
    if isinstance(new, Refusal):
        return new
    summary = f"Removed {node}: the weight of {dequantizer} is now stored in that form."
    return replace(node, new, summary, [dequantizer])


def quantized_weight(value: Value) -> Node | None:
    """Give the DequantizeLinear that makes this value from constants, if there is one."""
    dequantizer = producer(value, "DequantizeLinear")
    if dequantizer and all(operand.tensor for operand in dequantizer.operands):
        return dequantizer
    return None


def may_be_rearranged(value: Value) -> bool:
    """Tell whether it is a constant or a quantized weight, and no large copy would be left."""
    dequantizer = quantized_weight(value)
    stored = dequantizer.operand() if dequantizer else value
    if stored.tensor is None:
        return False
    is_shared = len(value.uses) > 1 or len(stored.uses) > 1
    return not is_shared or stored.tensor.nbytes <= _LARGEST_COPIED_CONSTANT


def transposed_constant(value: Value, perm: Permutation) -> Value:
    """Transpose a constant or a quantized weight, as if it were broadcast to the rank of `perm`."""
    if dequantizer := quantized_weight(value):
        return _transposed_weight(dequantizer, perm)
    old_shape = _shape(value)
    data = _transposed_data(value, perm)
    while data.ndim > len(old_shape) and data.shape[0] == 1:
        data = data.reshape(data.shape[1:])  # broadcasting adds such an axis by itself
    is_one_row = data.size == max(old_shape, default=1)
    return value if is_one_row and data.shape == old_shape else constant(data)


def _transposed_data(value: Value, perm: Permutation) -> Array:
    assert value.tensor is not None
    padded = (1,) * (len(perm) - len(value.tensor.shape)) + value.tensor.shape
    return value.tensor.array().reshape(padded).transpose(perm)


def _transposed_weight(dequantizer: Node, perm: Permutation) -> Value:
    weight, *parameters = dequantizer.operands
    new = _transposed_data(weight, perm)
    axis = _axis_of_scales(dequantizer)
    if axis is None:
        return rebuilt(dequantizer, new, *parameters)
    if dequantizer.attr("block_size"):  # each block has a scale, so the scales have all the axes
        parameters = [constant(_transposed_data(parameter, perm)) for parameter in parameters]
    added_axes = len(perm) - len(_shape(weight))
    return rebuilt(dequantizer, new, *parameters, axis=perm.index(added_axes + axis))


def _reshaped_weight(dequantizer: Node, shape: tuple[int, ...]) -> Value | Refusal:
    weight, *parameters = dequantizer.operands
    assert weight.tensor is not None
    old_shape = weight.tensor.shape
    axis = _axis_of_scales(dequantizer)
    new_axis = None
    if axis is not None:
        new_axis = _same_axis(old_shape, axis, shape)
        if new_axis is None or dequantizer.attr("block_size"):
            reason = f"the scales of {dequantizer} would no longer run along one axis"
            return Refusal(Cause.QUANTIZATION, reason, [dequantizer])
    new = constant(weight.tensor.array().reshape(shape))
    return rebuilt(dequantizer, new, *parameters, axis=new_axis)


def _same_axis(old_shape: tuple[int, ...], axis: int, new_shape: tuple[int, ...]) -> int | None:
    """Find an axis again after a reshape: it has the same length, and as many items before it."""
    before = dims.product(old_shape[:axis])
    for new_axis, length in enumerate(new_shape):
        if length == old_shape[axis] and dims.product(new_shape[:new_axis]) == before:
            return new_axis
    return None


def _axis_of_scales(dequantizer: Node) -> int | None:
    """Give the axis along which the scale varies, or None if there is one scale for all."""
    if _shape(dequantizer.operand(1)) in ((), (1,)) and not dequantizer.attr("block_size"):
        return None
    return axis_in(dequantizer.attr("axis"), len(_shape(dequantizer.operand())))


def _shape(value: Value) -> tuple[int, ...]:
    assert value.tensor is not None
    return value.tensor.shape
