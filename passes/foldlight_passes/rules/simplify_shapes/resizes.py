"""A rule that gives a Resize constant scales, in place of computed sizes or scales."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from foldlight_passes.data.causes import Cause
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import DOUBLE, FLOAT, INT32, INT64
from foldlight_passes.rewrite.build import rebuilt
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import NO_MATCH, Outcome, Refusal, producer, replace, rule
from foldlight_passes.shapes import dims
from foldlight_passes.shapes.dims import Dim
from foldlight_passes.shapes.fact import UNKNOWN, Fact

_MOST_NODES_TRACED = 12  # in a row
_SIZES_SINCE = 11  # the opset
_LARGEST_FACTOR = 1024
_KEEPING_WHOLE_NUMBERS = schemas.names("Cast Floor Ceil Round Identity")
_EXACT_ON_WHOLE_NUMBERS = schemas.names("Mul Div Concat Gather Slice") | schemas.RESHAPING


@rule("Resize")
def fix_resize_scales(node: Node, facts: Facts) -> Outcome:
    """A Resize to sizes that are computed from its input's, such as Floor(2 * h), gets scales.

    Each size must be a whole multiple of the length, or exactly a half, a quarter and so on.
    Otherwise the size is rounded, and the scale would place the samples differently.
    """
    data = node.operand()
    sizes = node.input(3)
    if sizes is None:
        return _fix_computed_scales(node, facts)
    if sizes.tensor:
        return NO_MATCH
    crops = node.attr("coordinate_transformation_mode") == "tf_crop_and_resize"
    if crops or node.attr("keep_aspect_ratio_policy", "stretch") != "stretch":
        return Refusal(Cause.CONDITION, "it crops or keeps the aspect ratio, which scales do not")
    shape = facts[data].shape
    wanted = _as_integers(sizes, facts, _MOST_NODES_TRACED).elements
    if shape is None or wanted is None:
        reason = "the shape of its input or the sizes that it asks for are not known"
        return Refusal(Cause.UNKNOWN_SHAPE, reason, [data, sizes])

    scales = [1.0] * len(shape)
    for axis, size in zip(node.attr("axes") or range(len(shape)), wanted, strict=True):
        scale = _exact_scale(shape[axis], size)
        if scale is None:
            reason = f"no constant scale is known to give its size on axis {axis} without rounding"
            return Refusal(Cause.SYMBOLIC_DIM, reason, [sizes])
        scales[axis] = scale
    new = rebuilt(node, data, node.input(1), np.array(scales, np.float32), axes=None)
    return replace(node, new, f"{node} now has the constant scales {scales}, and needs no sizes.")


def _fix_computed_scales(node: Node, facts: Facts) -> Outcome:
    """TensorFlow exports for opset 10 divide the new sizes by the old ones."""
    slot = 2 if node.opset >= _SIZES_SINCE else 1
    scales = node.input(slot)
    if scales is None or scales.tensor:
        return NO_MATCH
    factors = _as_integers(scales, facts, _MOST_NODES_TRACED).ints
    if not factors or max(factors) > _LARGEST_FACTOR:
        return Refusal(Cause.NOT_CONSTANT, "its scales are not known to be whole numbers", [scales])
    new = rebuilt(node, *node.inputs[:slot], np.array(factors, np.float32))
    return replace(node, new, f"{node} now has the constant scales {list(factors)}.")


def _exact_scale(length: Dim, size: Dim) -> float | None:
    """Give size / length, if that is one number in every run, and a float32 holds it exactly."""
    if size == length:
        return 1.0
    ratio = None
    if isinstance(length, int) and isinstance(size, int) and length:
        ratio = Fraction(size, length)
    elif isinstance(factor := dims.exact_quotient(size, length), int):
        ratio = Fraction(factor)
    elif isinstance(divisor := dims.exact_quotient(length, size), int) and divisor:
        ratio = Fraction(1, divisor)
    if ratio is None or not 0 < ratio.numerator <= _LARGEST_FACTOR:
        return None
    return float(ratio) if ratio.denominator.bit_count() == 1 else None


def _as_integers(value: Value | None, facts: Facts, depth: int) -> Fact:
    """Give the fact that a value would have if its floats were integers, where they are whole.

    Exporters cast the lengths to floats to scale them. The analysis does not follow that, since
    a float32 rounds large numbers. But a Resize with scales computes in float32 too.
    """
    fact = facts[value]
    if value is None or fact.dtype not in (INT32, INT64, FLOAT, DOUBLE) or not depth:
        return UNKNOWN
    if fact.floats is not None and all(number.is_integer() for number in fact.floats):
        return Fact(INT64, fact.shape, tuple(map(int, fact.floats)))
    if fact.elements is not None and all(map(dims.is_size, fact.elements)):
        return fact._replace(dtype=INT64)
    if step := producer(value, *_KEEPING_WHOLE_NUMBERS):
        return _as_integers(step.operand(), facts, depth - 1)
    step = producer(value, *_EXACT_ON_WHOLE_NUMBERS)
    if step is None:
        return UNKNOWN
    given = {operand: _as_integers(operand, facts, depth - 1) for operand in step.operands}
    if any(operand.elements is None for operand in given.values()):
        return UNKNOWN
    result = facts.analysis.predict(step, given)[0]
    if step.op == "Div":
        dividend, divisor = (given[operand] for operand in step.operands)
        return result if _leaves_no_remainder(dividend, divisor, result) else UNKNOWN
    return result


def _leaves_no_remainder(dividend: Fact, divisor: Fact, quotient: Fact) -> bool:
    a, b, q = (fact.grid() for fact in (dividend, divisor, quotient))
    if a is None or b is None or q is None:
        return False
    return bool(np.all(a == b * q))
