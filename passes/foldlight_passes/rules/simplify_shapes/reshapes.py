"""Takes shape arithmetic out of the run: constant targets, merged reshapes, shared sizes."""

from __future__ import annotations

from collections.abc import Sequence

from foldlight_passes.data.causes import Cause
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite import build
from foldlight_passes.rewrite.build import ints, op, rebuilt
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import NO_MATCH, Outcome, Refusal, producer, replace, rule
from foldlight_passes.rules.helpers.counting import gain
from foldlight_passes.rules.helpers.regions import POINTWISE, data_inputs, moved_up, region_before
from foldlight_passes.shapes import dims, slicing
from foldlight_passes.shapes.dims import Dim
from foldlight_passes.shapes.fact import Shape, all_ints


def constant_target(source: Shape | None, result: Sequence[Dim]) -> list[int] | Refusal:
    """A Reshape target from `source` to `result`: numbers, 0 for a copied length, and one -1."""
    target = [
        0 if source and axis < len(source) and dim == source[axis] and not _is_positive(dim)
        else dim if isinstance(dim, int) and dim != 0
        else None
        for axis, dim in enumerate(result)
    ]  # fmt: skip
    open_ = [dim for dim, entry in zip(result, target, strict=True) if entry is None]
    if len(open_) + target.count(-1) > 1 or open_ == [0]:
        lengths = " and ".join(map(str, open_))
        reason = f"{lengths} is neither fixed nor a copy of the input's length on that axis"
        return Refusal(Cause.SYMBOLIC_DIM, reason)
    for dim, entry in zip(result, target, strict=True):
        if open_ and entry == 0 and dims.bounds(dim)[0] <= 0:
            reason = f"{open_[0]} would become -1, which has no value when {dim} is zero"
            return Refusal(Cause.MAY_BE_EMPTY, reason)
    return [-1 if entry is None else entry for entry in target]


def _is_positive(dim: Dim) -> bool:
    return isinstance(dim, int) and dim > 0


def _inserted_ones(short: Shape, long: Shape) -> list[int] | None:
    """The axes of `long` that are ones put into `short`."""
    axes, rest = [], list(short)
    for axis, dim in enumerate(long):
        if rest and dim == rest[0]:
            rest.pop(0)
        elif dim == 1:
            axes.append(axis)
        else:
            return None
    return None if rest else axes


def reshaped(data: Value, source: Shape | None, result: Shape, opset: int) -> Value | None:
    """`data` in another shape, by at most one node with constant arguments."""
    if source == result:
        return data
    if source is not None:
        if axes := _inserted_ones(source, result):
            return build.with_axes("Unsqueeze", data, axes, opset)
        if axes := _inserted_ones(result, source):
            return build.with_axes("Squeeze", data, axes, opset)
    target = constant_target(source, result)
    if not isinstance(target, Refusal) and opset >= 5:
        return op.Reshape(data, ints(target))
    for axis in range(len(source or ()) + 1):
        if (
            source
            and opset >= 9
            and result == (dims.product(source[:axis]), dims.product(source[axis:]))
        ):
            return op.Flatten(data, axis=axis)
    return None


def retargeted(node: Node, data: Value, facts: Facts) -> Value | None:
    """What a reshaping node gives, computed from other data with the same elements."""
    result = facts[node.output].shape
    if result is not None and (
        direct := reshaped(data, facts.predict(data).shape, result, node.opset)
    ):
        return direct
    if node.op != "Reshape" or node.opset < 5:
        return None
    target = facts[node.operand(1)].elements
    same = rebuilt(node, data, node.operand(1))
    copies = target is None or any(
        dims.bounds(dim)[0] <= 0 <= dims.bounds(dim)[1] for dim in target
    )
    if node.attr("allowzero") or not copies:
        return same
    if target == result and node.opset >= 14:
        return rebuilt(node, data, node.operand(1), allowzero=1)
    return same if result is not None and facts.predict(same).shape == result else None


@rule(schemas.RESHAPING)
def merge_reshapes(node: Node, facts: Facts) -> Outcome:
    """Of a chain of Reshape, Squeeze, Unsqueeze and Flatten only the last shape matters.

    A zero in a target copies a length from the input, so the target is worked out anew.
    """
    chain: list[Node] = []
    while inner := producer((chain[-1] if chain else node).operand(), *schemas.RESHAPING):
        chain.append(inner)
    for length in range(len(chain), 0, -1):
        if merged := retargeted(node, chain[length - 1].operand(), facts):
            what = "Together they change nothing" if merged.id else "One node does both"
            summary = f"Merged {chain[0]} into {node}. {what}."
            return replace(node, merged, summary, chain[:length][::-1])
    if not chain:
        return NO_MATCH
    reason = (
        f"no single node is known to turn {facts[chain[0].operand()]} into {facts[node.output]}"
    )
    return Refusal(Cause.SYMBOLIC_DIM, reason, [chain[0]])


def _axes_in_play(node: Node, facts: Facts) -> int | None:
    """How many of the last axes a node treats specially; the others it may have in any grouping."""
    shape = facts[node.output].shape
    if not shape:
        return None
    if node.kind == "MatMul":
        batches = [(facts[value].shape or ())[:-2] for value in node.operands]
        return 2 if len(shape) > 2 and batches == [shape[:-2]] * 2 else None
    if node.kind in ("Softmax", "LayerNormalization"):
        vectors = all(facts[value].rank == 1 for value in node.operands[1:])
        return 1 if vectors and node.attr("axis", -1) in (-1, len(shape) - 1) else None
    if node.kind not in POINTWISE:
        return None
    smaller = [facts[value].shape for value in data_inputs(node) if facts[value].shape != shape]
    return max((len(shape if other is None else other) for other in smaller), default=0)


@rule(schemas.RESHAPING)
def cancel_reshapes_through_operators(node: Node, facts: Facts) -> Outcome:
    """Reshape(f(Reshape(x))) is f(x) when the two cancel and f does not mind the grouping of axes.

    f may be a region of elementwise operators, and of Softmax, LayerNormalization and batched
    MatMul while their last axes stay as they are. It applies only when fewer nodes are left.
    """
    old, result = facts[node.operand()].shape, facts[node.output].shape
    if not old or not result:
        return NO_MATCH
    kept = 0  # axes at the end that this node leaves alone
    while kept < min(len(old), len(result)) and old[-1 - kept] == result[-1 - kept]:
        kept += 1
    before, after = old[: len(old) - kept], result[: len(result) - kept]

    def regrouped(shape: Shape | None) -> Shape | None:
        fits = shape is not None and len(shape) == len(old) and shape[: len(before)] == before
        return after + shape[len(before) :] if fits and shape is not None else None

    def passable(part: Node) -> bool:
        special = _axes_in_play(part, facts)
        return (
            special is not None
            and special <= kept
            and regrouped(facts[part.output].shape) is not None
        )

    region = region_before(node, passable, schemas.RESHAPING)
    if not region:
        return NO_MATCH
    moved: dict[Value, Value | None] = {}
    for part in region:
        for value in data_inputs(part):
            target, inner = regrouped(facts[value].shape), producer(value, *schemas.RESHAPING)
            source = inner.operand() if inner else value
            if value not in moved:
                moved[value] = (
                    value
                    if target is None
                    else reshaped(source, facts[source].shape, target, node.opset)
                )
        data = [moved[value] for value in data_inputs(part)]
        if not all(data):
            return Refusal(
                Cause.SYMBOLIC_DIM, f"no constant target reshapes the inputs of {part}", [part]
            )
        axis = None
        if part.kind in ("Softmax", "LayerNormalization"):
            axis = -1 if node.opset >= 11 else len(result) - 1  # older ones count from the front
        moved[part.output] = rebuilt(part, *data, *part.inputs[len(data) :], axis=axis)
    new = moved[node.operand()]
    return moved_up(node, region, new, reshaped(new, result, old, node.opset)) if new else NO_MATCH


@rule("Reshape")
def repeat_by_gather(node: Node, facts: Facts) -> Outcome:
    """Unsqueeze, Expand and Reshape that repeat each item of one axis are a Gather along it."""
    spread = producer(node.operand(), "Expand")
    opened = spread and producer(spread.operand(), *schemas.RESHAPING)
    if spread is None or opened is None:
        return NO_MATCH
    values = (opened.operand(), opened.output, spread.output, node.output)
    source, narrow, wide, result = (facts[value].shape or () for value in values)
    for axis, count in enumerate(source if len(wide) == len(source) + 1 else ()):
        head, tail, times = source[:axis], source[axis + 1 :], wide[axis + 1]
        if (
            not isinstance(count, int)
            or not isinstance(times, int)
            or not 0 < count * times <= 1024
        ):
            continue
        expected = ((count, 1), (count, times), (count * times,))
        if [narrow, wide, result] == [(*head, *middle, *tail) for middle in expected]:
            new = op.Gather(
                opened.operand(), ints([i // times for i in range(count * times)]), axis=axis
            )
            summary = f"{node} repeats each item of axis {axis} {times} times: that is one Gather."
            return (
                replace(node, new, summary, [opened, spread])
                if gain([node], [new]) > 0
                else NO_MATCH
            )
    return NO_MATCH


@rule("Reshape")
def fix_reshape_target(node: Node, facts: Facts) -> Outcome:
    """A computed target becomes a constant: 0 for a length that is copied, -1 for one other.

    A symbol may be zero, so -1 is brought in only where the other lengths cannot be.
    """
    if node.opset < 5 or node.operand(1).tensor:
        return NO_MATCH
    data, (source, asked) = node.operand(), facts.inputs(node)
    result = facts[node.output].shape
    if result is None or asked.elements is None:
        return Refusal(
            Cause.UNKNOWN_SHAPE, "the length of its target is not known", [node.operand(1)]
        )
    new = reshaped(data, source.shape, result, node.opset)
    if new is None:
        written = [
            -1 if want == -1 else dim for want, dim in zip(asked.elements, result, strict=True)
        ]
        target = constant_target(source.shape, written)
        if isinstance(target, Refusal):
            return target._replace(blockers=[node.operand(1)])
        new = op.Reshape(data, ints(target))
    return replace(node, new, f"{node} gives {facts[node.output]} without computing its target.")


@rule("Expand")
def fix_expand_target(node: Node, facts: Facts) -> Outcome:
    """Expand keeps a length where its target says 1, so copied lengths need not be computed."""
    source, result = facts[node.operand()].shape, facts[node.output].shape
    if node.operand(1).tensor or source is None or result is None:
        return NO_MATCH
    padded = (1,) * (len(result) - len(source)) + source
    target = tuple(1 if old == new else new for old, new in zip(padded, result, strict=True))
    if not all_ints(target):
        reason = f"it expands to {facts[node.output]}, which is not fixed"
        return Refusal(Cause.SYMBOLIC_DIM, reason, [node.operand(1)])
    summary = f"{node} now has the constant target {list(target)}."
    return replace(node, op.Expand(node.operand(), ints(target)), summary)


def constant_cut(span: slicing.Span, length: Dim) -> tuple[int, int, int] | None:
    """A start, stop and step for a span whose ends are a fixed distance from an end of the axis."""
    start, count, step = span
    if abs(step) > dims.LONGEST:
        return None  # its stop may not fit an int64
    stop = start + count * step
    if isinstance(start, int) and isinstance(stop, int):
        return (start, stop if stop >= 0 else -dims.LONGEST, step) if count else (0, 0, 1)
    if step != 1:
        return None
    ends = []
    for position in (start, stop):
        back = position - length
        if isinstance(position, int):
            ends.append(position)
        elif isinstance(back, int):
            ends.append(back or 2**63 - 1)
    return (ends[0], ends[1], 1) if len(ends) == 2 else None


@rule("Slice")
def fix_slice_bounds(node: Node, facts: Facts) -> Outcome:
    """Computed bounds that are fixed, or are the end of the axis, become constants."""
    if all(value.tensor for value in node.operands[1:]):
        return NO_MATCH
    shape, cuts = facts[node.operand()].shape, slicing.cuts(node, facts.inputs(node))
    if shape is None or not cuts:
        return Refusal(Cause.UNKNOWN_SHAPE, "the axes that it cuts are not known", node.inputs)
    fixed = {}
    for axis, cut in cuts.items():
        span = slicing.span(cut, shape[axis])
        bounds = span and constant_cut(span, shape[axis])
        if bounds is None:
            return Refusal(Cause.SYMBOLIC_DIM, f"its bounds on axis {axis} vary", node.inputs[1:3])
        fixed[axis] = bounds
    new = build.sliced(node.operand(), fixed, node.opset)
    return replace(node, new, f"{node} now has constant bounds.") if new else NO_MATCH
