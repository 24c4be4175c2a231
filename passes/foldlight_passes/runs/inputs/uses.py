"""What the nodes that read an input say about the values that suit it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from foldlight_passes.explain.control_inputs import Reader, readers
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import numpy_dtype
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.shapes import dims

Measure = Callable[[Value], list[int]]  # the shape that a value will have; 0 where unknown

_MAX_CALL_DEPTH = 32
_ARITHMETIC = schemas.names("Abs Add Clip CumSum Div MatMul Max Min Mod Mul Neg Relu Sign Sub Sum")
_ARITHMETIC |= schemas.COMPARISONS | schemas.REDUCTIONS | {"ArgMax", "ArgMin"}


def uses_of(value: Value, facts: Facts, depth: int = 0) -> list[Reader]:
    """Its readers, also inside the functions that it is passed to."""
    found = []
    for user, read in readers(value):
        function = facts.model.callee(user)
        if function is None or depth >= _MAX_CALL_DEPTH:
            found.append(Reader(user, read))
            continue
        for actual, formal in zip(user.inputs, function.body.inputs, strict=False):
            if actual is read:
                found += uses_of(formal, facts, depth + 1)
    return found


def least_shape(value: Value, facts: Facts) -> list[int]:
    """The shape that it has at least, whatever the open lengths are."""
    return [int(max(dims.bounds(dim)[0], 0)) for dim in facts[value].shape or ()]


def table_length(uses: Sequence[Reader], measure: Measure) -> int | None:
    """The shortest axis that these integers index."""
    lengths = []
    for user, read in uses:
        if user.kind in ("Gather", "GatherElements") and user.input(1) is read:
            shape = measure(user.operand())
            axis = user.attr("axis")
            if -len(shape) <= axis < len(shape):
                lengths.append(shape[axis])
    return min((length for length in lengths if length > 0), default=None)


def is_divisor(uses: Sequence[Reader]) -> bool:
    return any(user.kind in ("Div", "Mod") and user.input(1) is read for user, read in uses)


def is_inverted(uses: Sequence[Reader], facts: Facts) -> bool:
    """Whether it is taken from 1, as exporters do with a mask whatever its name."""
    return any(user.kind == "Sub" and facts.scalar(user.input(0)) == 1 for user, _ in uses)


def is_only_arithmetic(value: Value, uses: Sequence[Reader], facts: Facts) -> bool:
    """Whether these integers are surely plain numbers, and so may be anything."""
    for user, read in uses:
        is_plain = user.kind in _ARITHMETIC and facts[read].dtype == facts[value].dtype
        if not is_plain and user.kind not in ("Shape", "Size"):
            return False
    return True


def is_added(mask: Value, facts: Facts) -> bool:
    """Whether it is added to scores, so that 0 keeps a place and a large negative hides it."""
    if "float" not in numpy_dtype(facts[mask].dtype).name:
        return False
    waiting = [mask]
    while waiting:
        for user, read in uses_of(waiting.pop(), facts):
            is_sum = user.kind in ("Add", "Sum") and not any(v.tensor for v in user.operands)
            if is_sum or user.op.endswith("Attention"):
                return True
            if user.kind in ("Slice", "Expand", "Transpose", "Tile") and user.input(0) is read:
                waiting += user.results
    return False


def is_structural(uses: Sequence[Reader]) -> bool:
    """Whether a node takes it as a shape, as bounds, as axes or the like, and not as data."""
    for user, read in uses:
        if any((user.kind, slot) in _FITS for slot in user.slots_of(read)):
            return True
    return False


def fitting(uses: Sequence[Reader], count: int, measure: Measure) -> list[int] | None:
    """For a structural input: `count` numbers with which its node gives a result."""
    for user, read in uses:
        for slot in user.slots_of(read):
            fit = _FITS.get((user.kind, slot))
            numbers = fit(user, measure(user.operand()), count) if fit else []
            if len(numbers) == count:
                return numbers
    return None


# Each takes the node, the shape of its first operand, and how many numbers are wanted.
_Fit = Callable[[Node, list[int], int], list[int]]


def _all(number: int) -> _Fit:
    return lambda node, shape, count: [number] * count


def _first_axes(node: Node, shape: list[int], count: int) -> list[int]:
    return list(range(count))


def _unit_axes(node: Node, shape: list[int], count: int) -> list[int]:
    return [axis for axis, length in enumerate(shape) if length == 1][:count]


def _one_row(node: Node, shape: list[int], count: int) -> list[int]:
    return [1] * (count - 1) + [-1]


def _expanded(node: Node, shape: list[int], count: int) -> list[int]:
    padded = [1] * count + shape
    return [2 if length == 1 else max(length, 1) for length in padded[len(shape) :]]


def _parts(node: Node, shape: list[int], count: int) -> list[int]:
    axis = node.attr("axis")
    if not count or not -len(shape) <= axis < len(shape):
        return []
    whole = shape[axis]
    return [whole // count] * (count - 1) + [whole // count + whole % count]


def _scales(node: Node, shape: list[int], count: int) -> list[int]:
    """Runtimes resize only the last two axes."""
    return [2 if axis >= count - 2 else 1 for axis in range(count)]


def _sizes(node: Node, shape: list[int], count: int) -> list[int]:
    scales = _scales(node, shape, len(shape))
    return [length * scale for length, scale in zip(shape, scales, strict=True)]


_FITS: dict[tuple[str, int], _Fit] = {
    **{(kind, 1): _first_axes for kind in schemas.REDUCTIONS},
    ("ConstantOfShape", 0): _all(2),
    ("Expand", 1): _expanded,
    ("Range", 0): _all(1),
    ("Range", 1): _all(8),
    ("Range", 2): _all(2),
    ("Reshape", 1): _one_row,
    ("Resize", 2): _scales,
    ("Resize", 3): _sizes,
    ("Slice", 1): _all(0),
    ("Slice", 2): _all(3),
    ("Slice", 3): _first_axes,
    ("Slice", 4): _all(2),
    ("Split", 1): _parts,
    ("Squeeze", 1): _unit_axes,
    ("Tile", 1): _all(2),
    ("Unsqueeze", 1): _first_axes,
}
