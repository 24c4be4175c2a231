"""Rules for casts that change no value."""

from __future__ import annotations

from typing import NamedTuple

from onnx import TensorProto

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node
from foldlight_passes.model.tensor import DOUBLE, FLOAT, FLOATS, dtype_name
from foldlight_passes.rewrite.build import rebuilt
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import NO_MATCH, Outcome, Refusal, producer, replace, rule
from foldlight_passes.rules.remove_noops.bypass import bypass


@rule("Cast", "CastLike")
def drop_cast(node: Node, facts: Facts) -> Outcome:
    """A cast to the type that its input already has changes nothing."""
    source = facts[node.operand()].dtype
    target = facts[node.output].dtype
    if not source or not target:
        reason = "the type of its input or of its result is not known"
        return Refusal(Cause.UNKNOWN_SHAPE, reason, node.inputs)
    if source != target:
        return Refusal(Cause.CONDITION, f"it turns {dtype_name(source)} into {dtype_name(target)}")
    return bypass(node, node.operand(), f"its input is {dtype_name(source)} already")


@rule("Cast")
def merge_casts(node: Node, facts: Facts) -> Outcome:
    """Cast(Cast(x, a), b) is Cast(x, b), if the type a can hold every value of x exactly."""
    inner = producer(node.operand(), "Cast")
    if inner is None:
        return NO_MATCH
    source = facts[inner.operand()].dtype
    middle = facts[inner.output].dtype
    target = facts[node.output].dtype
    if not _holds_every_value(middle, of=source):
        reason = f"the cast from {dtype_name(source)} to {dtype_name(middle)} may lose information"
        return Refusal(Cause.CONDITION, reason, [inner])
    if source == target:
        return bypass(
            node, inner.operand(), f"it undoes the {inner} before it, which loses nothing", inner
        )
    # What becomes of a number that does not fit an integer type depends on the type that it had.
    all_are_floats = {source, middle, target} <= FLOATS
    if not all_are_floats and not _holds_every_value(target, of=source):
        return Refusal(Cause.CONDITION, "values out of range could come out differently", [inner])
    summary = f"{node} now skips the {inner} before it, which loses nothing."
    return replace(node, rebuilt(node, inner.operand()), summary, [inner])


class _Integer(NamedTuple):
    """The range of an integer type."""

    bits: int  # without the sign
    is_signed: bool


_INTEGERS: dict[int, _Integer] = {
    TensorProto.BOOL: _Integer(1, is_signed=False),
    TensorProto.INT8: _Integer(7, is_signed=True),
    TensorProto.INT16: _Integer(15, is_signed=True),
    TensorProto.INT32: _Integer(31, is_signed=True),
    TensorProto.INT64: _Integer(63, is_signed=True),
    TensorProto.UINT8: _Integer(8, is_signed=False),
    TensorProto.UINT16: _Integer(16, is_signed=False),
    TensorProto.UINT32: _Integer(32, is_signed=False),
    TensorProto.UINT64: _Integer(64, is_signed=False),
}
_BITS_OF_PRECISION: dict[int, int] = {
    TensorProto.BFLOAT16: 8,
    TensorProto.FLOAT16: 11,
    TensorProto.FLOAT: 24,
    TensorProto.DOUBLE: 53,
}


def _holds_every_value(wide: int, *, of: int) -> bool:
    """Tell whether each value of the type `of` is also a value of the type `wide`."""
    if of in _BITS_OF_PRECISION:
        # Neither 16-bit type holds the other: one has the larger range, the other more precision.
        return wide == DOUBLE or (wide == FLOAT and of != DOUBLE)
    narrow = _INTEGERS.get(of)
    if narrow is None:
        return False
    if wide in _INTEGERS:
        keeps_sign = _INTEGERS[wide].is_signed or not narrow.is_signed
        return keeps_sign and _INTEGERS[wide].bits >= narrow.bits
    return _BITS_OF_PRECISION.get(wide, 0) >= narrow.bits
